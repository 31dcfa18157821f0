# T3, with work-groups that the lab's simulated fault spares.
ep: opencl
iterations: 20
launches: 60
runners:
  - name: simulated-adreno-abort
    runner: exec
    binary: ../build/adreno_abort
    args: [--iterations, '{iterations}', --fixed]
    progress-pattern: 'done (\d+)'
    latency-pattern: 'in ([0-9.]+) ms'
