# T3: a rare abort in the OpenCL driver, simulated by the lab. Many short launches give a rate.
ep: opencl
iterations: 20
launches: 60
runners:
  - name: simulated-adreno-abort
    runner: exec
    binary: ../build/adreno_abort
    args: [--iterations, '{iterations}']
    progress-pattern: 'done (\d+)'
    latency-pattern: 'in ([0-9.]+) ms'
