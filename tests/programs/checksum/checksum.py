"""For each line of input, makes garbage and prints a number that depends on all of it."""
import sys

print("ready", flush=True)
for _ in sys.stdin:
    kept, total = [[0]] * 1000, 0
    for i in range(100_000):
        node = [i, kept[i * 7 % 1000][0]]
        node.append(node)
        kept[i % 1000] = node
        total = (total * 31 + node[1]) % 1_000_003
    print(total, flush=True)
