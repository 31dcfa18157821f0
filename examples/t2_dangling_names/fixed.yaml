# T2, fixed: each name has an owner.
model: ../model.onnx
runner: exec
binary: ../build/dangling_names
args: [--model, '{model}', --iterations, '{iterations}', --fixed]
progress-pattern: 'done (\d+)'
latency-pattern: 'in ([0-9.]+) ms'
iterations: 10
launches: 10
