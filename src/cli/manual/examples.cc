#include "cli/manual/examples.h"

#include <string>

namespace uctool {
namespace {

// tests/e2e/test_examples.py runs all of these.
constexpr Example kFirstSteps[] = {
    {"uctool doctor", "is this host set up right?"},
    {"uctool mix --count 10000", "is data right through this host's NIC?"},
    {"uctool put node2 --ssh -a", "how fast is the path to node2, by size?"},
    {"uctool fabric --hosts 'node[1-4]' --ssh", "which hosts are bad?"},
};

constexpr Example kExamples[] = {
    {"uctool put node2 --ssh -a", "latency and bandwidth by size"},
    {"uctool put node2 -s 1M --min-bw 95%", "exit 5 if the link is slow"},
    {"uctool put node2 -s 1M --mode bw -D 1h --interval 1s", "a one-hour soak"},
    {"uctool get node2 --ssh", "8 bytes and 64K, with no server"},
    {"uctool get node2 -s 4K:1M -q 4 -o get.csv", "a sweep on four queue pairs"},
    {"uctool am node2 -s 8 --mode lat --max-lat 2us", "exit 5 if it is slower"},
    {"uctool am node2 --tl ud_verbs -s 1K -b", "datagrams, both ways"},
    {"uctool atomic node2", "64-bit fetch-and-add"},
    {"uctool atomic node2 --op cswap --width 32", "32-bit compare-and-swap"},
    {"uctool mix --count 10000 --tl rc_mlx5", "through this host's NIC"},
    {"uctool mix node2 -D 10s --ops put,get,fadd", "only these operations"},
    {"uctool mix node2 --seed 42", "replay a run"},
    {"uctool memheap node2 --op get -s 1000", "misaligned reads"},
    {"uctool memheap node2 --op fadd --flush worker", "atomics, with one flush"},
    {"uctool test --list", "what each scenario proves"},
    {"uctool test node2 --ssh -o results.xml", "all of them, as JUnit"},
    {"uctool test node2 --tl rc_mlx5 --filter 'fence*'", "a few, on one transport"},
    {"uctool reg -s 4K:64M", "each method, by size"},
    {"uctool reg --set reg.methods=odp --csv", "on-demand paging alone"},
    {"uctool serve", "for those who hold this user's key"},
    {"uctool serve --once --open -p 18600", "for one run, with no key"},
    {"uctool info", "this host"},
    {"uctool info node2 --ssh --json", "another, for a script"},
    {"uctool doctor", "this host"},
    {"uctool doctor node2 --ssh", "both hosts, and the path between"},
    {"uctool doctor --format prometheus -o rdma.prom", "for node_exporter"},
    {"uctool fabric --hosts 'node[1-4]' --ssh -o fabric.json", "every pair, with no servers"},
    {"uctool fabric --hostfile hosts.txt --pattern quick", "a few partners each"},
    {"srun --mpi=pmix uctool fabric", "the hosts of a Slurm job"},
    {"uctool report old.csv new.json -o report.html", "plot two runs together"},
    {"uctool report new.json --baseline old.csv", "exit 5 on a regression"},
};

}  // namespace

std::vector<Example> examples_of(std::string_view command) {
  if (command.empty()) return {std::begin(kFirstSteps), std::end(kFirstSteps)};
  const std::string call = "uctool " + std::string(command) + " ";
  std::vector<Example> examples;
  for (const Example& example : kExamples) {
    if ((std::string(example.line) + " ").find(call) != std::string::npos) examples.push_back(example);
  }
  return examples;
}

}  // namespace uctool
