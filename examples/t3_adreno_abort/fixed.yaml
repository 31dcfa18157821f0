# T3, with work-groups that the lab's simulated fault spares.
runner: exec
binary: ../build/adreno_abort
args: [--iterations, '{iterations}', --fixed]
progress-pattern: 'done (\d+)'
latency-pattern: 'in ([0-9.]+) ms'
ep: opencl
iterations: 20
launches: 60
