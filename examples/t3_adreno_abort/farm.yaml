# T3: a rare abort in the OpenCL driver, simulated by the lab. Many short launches give a rate.
runner: exec
binary: ../build/adreno_abort
args: [--iterations, '{iterations}']
progress-pattern: 'done (\d+)'
latency-pattern: 'in ([0-9.]+) ms'
ep: opencl
iterations: 20
launches: 60
