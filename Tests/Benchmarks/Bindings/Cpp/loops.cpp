// Parallel loops and fork-join, beside oneTBB and OpenMP.
#include <tbb/parallel_for.h>
#include <tbb/parallel_invoke.h>
#include <tbb/task_group.h>

#include "jobs.hpp"

// Enough work that a loop is worth sharing out.
static void compute(Cells &cells, size_t i) {
  size_t x = i;
  for (int step = 0; step < 64; step++) {
    x *= 0x9e3779b97f4a7c15;
    asm volatile("" : "+r"(x));
  }
  fill(cells, i);
}

namespace loop {

static void with_oprun(Cells &cells) {
  oprun::parallel_for(cells.size(), [&](size_t i) { compute(cells, i); });
}

static void with_tbb(Cells &cells) {
  tbb::parallel_for(size_t(0), cells.size(), [&](size_t i) { compute(cells, i); });
}

static void with_openmp(Cells &cells) {
#pragma omp parallel for
  for (size_t i = 0; i < cells.size(); i++) compute(cells, i);
}

}  // namespace loop

// A loop in the background, which could be cancelled.
namespace range {

static void with_oprun(Cells &cells) {
  oprun::Queue().add(oprun::range(cells.size(), [&](size_t i) { compute(cells, i); })).get();
}

static void with_tbb(Cells &cells) {
  tbb::task_group group;
  group.run([&] { loop::with_tbb(cells); });
  group.wait();
}

}  // namespace range

// Halves, down to single cells.
namespace fork_join {

template <class Invoke>
static void halve(Cells &cells, size_t begin, size_t end, Invoke invoke) {
  if (end - begin == 1) return fill(cells, begin);
  size_t middle = begin + (end - begin) / 2;
  invoke([&] { halve(cells, begin, middle, invoke); }, [&] { halve(cells, middle, end, invoke); });
}

static void with_oprun(Cells &cells) {
  halve(cells, 0, cells.size(), [](auto left, auto right) { oprun::parallel_invoke(left, right); });
}

static void with_tbb(Cells &cells) {
  halve(cells, 0, cells.size(), [](auto left, auto right) { tbb::parallel_invoke(left, right); });
}

}  // namespace fork_join

std::vector<Job> loop_jobs() {
  return {
      {"parallel_for",
       loop::with_oprun,
       {{"oneTBB", loop::with_tbb}, {"OpenMP", loop::with_openmp}}},
      {"range", range::with_oprun, {{"oneTBB", range::with_tbb}}},
      {"parallel_invoke", fork_join::with_oprun, {{"oneTBB", fork_join::with_tbb}}},
  };
}
