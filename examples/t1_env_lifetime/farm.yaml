# T1: the Ort::Env is destroyed before its session.
model: ../model.onnx
runner: exec
binary: ../build/env_lifetime
args: [--model, '{model}', --iterations, '{iterations}']
progress-pattern: 'done (\d+)'
latency-pattern: 'in ([0-9.]+) ms'
iterations: 10
