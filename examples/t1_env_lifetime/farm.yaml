# T1: the Ort::Env is destroyed before its session. The stock runner clears the runtime.
model: ../model.onnx
iterations: 10
runners:
  - name: app
    runner: exec
    binary: ../build/env_lifetime
    args: [--model, '{model}', --iterations, '{iterations}']
    progress-pattern: 'done (\d+)'
    latency-pattern: 'in ([0-9.]+) ms'
  - perf_test  # the one that $FARM_PERF_TEST names
