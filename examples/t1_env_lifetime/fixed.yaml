# T1, fixed: the Env lives as long as the session.
model: ../model.onnx
runner: exec
binary: ../build/env_lifetime
args: [--model, '{model}', --iterations, '{iterations}', --fixed]
progress-pattern: 'done (\d+)'
latency-pattern: 'in ([0-9.]+) ms'
iterations: 10
