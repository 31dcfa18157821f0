# T2: the names of inputs and outputs dangle. Each process has other junk, so launch several.
model: ../model.onnx
runner: exec
binary: ../build/dangling_names
args: [--model, '{model}', --iterations, '{iterations}']
progress-pattern: 'done (\d+)'
latency-pattern: 'in ([0-9.]+) ms'
iterations: 10
launches: 10
