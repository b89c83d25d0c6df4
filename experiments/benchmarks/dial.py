"""DIAL's updates per second on one core, beside a float32 matrix product timed in the same run."""

from timing import matmul_gflops, pin_to_one_core, time_updates

from jaxmarl_port import DialConfig

# Two GRU layers and the output layer hold 213k weights. Each takes 2 operations for each of 576
# agent-steps, in 4 passes: forward, two backward and the target's.
GFLOP_PER_UPDATE = 1.0


def main() -> None:
    print(f"{pin_to_one_core()}; medians of 5 repeats, with their range")
    updates, compile_s = time_updates(DialConfig(), updates=100)
    matmul = matmul_gflops()
    print(f"compile:  {compile_s:.1f} s")
    print(f"updates:  {updates} per second")
    print(f"matmul:   {matmul} GFLOP/s")
    print(f"share:    {updates.median * GFLOP_PER_UPDATE / matmul.median:.0%} of the matmul's rate")


if __name__ == "__main__":
    main()
