# T4: a static destructor crashes on dlclose, after every inference has succeeded.
model: ../model.onnx
runner: exec
binary: ../build/unload_order
args: [--model, '{model}', --iterations, '{iterations}']
progress-pattern: 'done (\d+)'
latency-pattern: 'in ([0-9.]+) ms'
push: [../build/libexample_core.so, ../build/libexample_provider.so]
iterations: 10
