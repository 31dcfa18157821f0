# T4, fixed: the provider is shut down while the core is still loaded.
model: ../model.onnx
runner: exec
binary: ../build/unload_order
args: [--model, '{model}', --iterations, '{iterations}', --fixed]
progress-pattern: 'done (\d+)'
latency-pattern: 'in ([0-9.]+) ms'
push: [../build/libexample_core.so, ../build/libexample_provider.so]
iterations: 10
