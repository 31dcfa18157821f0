# T1, fixed: the Env lives as long as the session.
model: ../model.onnx
iterations: 10
runners:
  - name: app
    runner: exec
    binary: ../build/env_lifetime
    args: [--model, '{model}', --iterations, '{iterations}', --fixed]
    progress-pattern: 'done (\d+)'
    latency-pattern: 'in ([0-9.]+) ms'
  - perf_test  # the one that $FARM_PERF_TEST names
