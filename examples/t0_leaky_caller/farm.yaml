# T0: the app crashes after some hundred inferences. Does the stock runner, on the same model?
model: ../model.onnx
iterations: 600
runners:
  - name: app
    runner: exec
    binary: ../build/leaky_caller
    args: [--model, '{model}', --iterations, '{iterations}']
    progress-pattern: 'done (\d+)'
    latency-pattern: 'in ([0-9.]+) ms'
  - perf_test  # the one that $FARM_PERF_TEST names
