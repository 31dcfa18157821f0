# T0, fixed: the app releases each result.
model: ../model.onnx
iterations: 600
runners:
  - name: app
    runner: exec
    binary: ../build/leaky_caller
    args: [--model, '{model}', --iterations, '{iterations}', --fixed]
    progress-pattern: 'done (\d+)'
    latency-pattern: 'in ([0-9.]+) ms'
  - perf_test  # the one that $FARM_PERF_TEST names
