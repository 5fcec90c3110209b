#include <atomic>
#include <future>
#include <thread>

#include "../Support/testing.hpp"

using oprun::Task;

namespace {

// Another library's coroutine, which starts at once.
struct Foreign {
  struct promise_type {
    Foreign get_return_object() { return {ended.get_future()}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() { ended.set_value(); }
    void unhandled_exception() { ended.set_exception(std::current_exception()); }
    std::promise<void> ended;
  };
  std::future<void> ended;
};

// Another library's awaitable, which resumes on a thread of its own.
struct OnNewThread : std::suspend_always {
  void await_suspend(std::coroutine_handle<> coroutine) const {
    thread.set_value(std::jthread([coroutine] { coroutine.resume(); }));
  }
  std::promise<std::jthread> &thread;
};

Task<int> twice(Operation<int> op) { co_return 2 * co_await op; }
Task<int> at_once(int value) { co_return value; }

Foreign read_into(int &target, Operation<int> op) { target = co_await twice(op); }

}  // namespace

TEST(any_coroutine_can_await_an_operation) {
  Token<int> input = oprun::promise<int>();
  int late = 0, ready = 0;
  Foreign waiting = read_into(late, input.operation());
  input.finish(21);
  waiting.ended.get();
  read_into(ready, run_now([] { return 2; }));
  assert(late == 42 && ready == 4);

  auto failing = Queue().spawn([]() -> int { throw std::range_error("why"); });
  thrown_by<std::range_error>([&] { read_into(late, failing).ended.get(); });
  ASSERT_REFUSED(read_into(late, {}).ended.get(), OPRUN_E_BAD_HANDLE);
}

TEST(any_coroutine_goes_on_in_the_loop_that_it_was_in) {
  Loop loop;
  Token<int> input = oprun::promise<int>();
  int result = 0;
  loop.submit([&] { read_into(result, input.operation()); });
  loop.drain();
  input.finish(1);
  assert(input.operation().wait() && result == 0 && loop.run() && result == 2);
}

TEST(awaiting_gives_what_get_would) {
  Queue queue;
  auto op = queue.spawn([&]() -> Task<std::unique_ptr<int>> {
    auto named = queue.spawn([] { return std::string(40, 'x'); });
    std::string &reference = co_await named;
    const std::string &copy = co_await Operation<std::string>(named);
    assert(&reference == &named.get() && &copy != &reference && copy == reference);
    co_await queue.spawn([] {});
    co_return co_await queue.spawn([] { return std::make_unique<int>(5); }).on_complete([] {});
  });
  assert(*op.get() == 5);
}

TEST(a_coroutine_body_keeps_its_slot_and_its_queue) {
  Loop loop("one", oprun::serial);
  Queue pool;
  std::string order;
  loop.submit([&]() -> Task<> {
    order += co_await pool.spawn([] { return 'a'; });
    co_await oprun::timer(1ms);
    order += Queue::current() == loop ? 'b' : '?';
  });
  loop.submit([&] { order += 'c'; });
  assert(loop.run() && order == "abc");
}

TEST(a_coroutine_does_not_hold_up_what_it_awaited) {
  Loop loop;
  auto op = loop.spawn([&]() -> Task<bool> {
    auto first = loop.spawn([] {});
    auto second = loop.spawn([] {}, {first});
    co_await first;
    co_return first.wait(0ms) && second.state() != OPRUN_WAITING;
  });
  assert(loop.run() && op.get());
}

TEST(a_coroutine_body_goes_on_after_its_queue_is_closed_or_dropped) {
  auto body = []() -> Task<std::string> {
    for (int i = 0; i < 3; i++) co_await oprun::timer(1ms);
    co_return Queue::current().name();
  };
  Loop loop("closed");
  auto op = loop.spawn(body);
  loop.close();
  assert(loop.run() && op.get() == "closed");
  op = Queue("dropped").spawn(body);
  assert(op.get() == "dropped");
  assert(oprun::operation([]() -> Task<int> { co_return 1; }).start().get() == 1);
}

TEST(a_coroutine_body_can_await_anything_and_comes_back) {
  Loop loop;
  std::promise<std::jthread> thread;
  Token<> input = oprun::promise();
  auto op = loop.spawn([&]() -> Task<bool> {
    co_await OnNewThread{{}, thread};
    assert(!Queue::current());
    co_await input.operation();
    co_return Queue::current() == loop;
  });
  loop.drain();
  thread.get_future().get().join();
  input.finish();
  assert(loop.run() && op.get());
}

TEST(a_coroutine_bodys_exception_is_its_error_and_its_frame_goes_first) {
  Witness witness;
  auto fail = [](std::shared_ptr<int>) -> Task<int> {
    co_await oprun::timer(1ms);
    throw std::range_error("why");
  };
  auto op = Queue().spawn([&] { return fail(witness.held); });
  thrown_by<std::range_error>([&] { op.get(); });
  assert(witness.is_released());
}

TEST(a_cancel_reaches_what_a_body_awaits_and_its_clean_up_runs) {
  Loop loop;
  Token<int> input = oprun::promise<int>();
  Token<> clean_up = oprun::promise();
  auto op = loop.spawn([&](const Operation<> &self, const std::stop_token &stop) -> Task<> {
    Error error;
    try {
      co_await twice(input.operation());
    } catch (const Error &caught) {
      error = caught;
    }
    assert(error.is(OPRUN_DOMAIN, OPRUN_E_CANCELLED) && stop.stop_requested());
    co_await oprun::end_of(clean_up.operation());
    assert(self.is_cancelled());
    co_await oprun::timer(1h);
    assert(false);
  });
  loop.drain();
  op.cancel();
  loop.drain();
  assert(!input.finish(1) && op.state() == OPRUN_RUNNING && clean_up.finish());
  assert(loop.run() && ended_as(op, OPRUN_E_CANCELLED));
}

TEST(a_cancel_reaches_what_is_awaited_after_the_body_had_a_handler) {
  Loop loop;
  Token<> waiting = oprun::promise();
  auto op = loop.spawn([&](const Operation<> &self) -> Task<> {
    co_await loop.spawn([] {});
    { oprun::OnCancel guard(self, [] {}); }
    waiting.finish();
    co_await oprun::timer(1h);
  });
  loop.drain();
  assert(waiting.operation().wait() && op.cancel());
  assert(loop.run() && ended_as(op, OPRUN_E_CANCELLED));
}

TEST(a_timed_out_coroutine_is_retried_and_safe_from_a_late_reply) {
  Loop loop;
  std::vector<Token<int>> requests;
  auto op = oprun::operation([&]() -> Task<int> {
    requests.push_back(oprun::promise<int>());
    if (requests.size() > 1) assert(!requests[0].finish(1) && requests.back().finish(2));
    co_return co_await requests.back().operation();
  });
  loop.add(op.set_timeout(1ms).set_retry(1000, 0ms));
  assert(loop.run() && op.get() == 2);
}

TEST(a_dropped_loop_unwinds_its_coroutines) {
  Witness witness;
  {
    Loop loop;
    loop.submit([&]() -> Task<> {
      auto held = witness.held;
      co_await oprun::timer(1h);
    });
    loop.drain();
    assert(!witness.is_released());
  }
  assert(witness.is_released());
}

TEST(a_coroutine_keeps_nothing_of_what_it_has_awaited) {
  Loop loop;
  Witness witness;
  auto op = loop.spawn([&]() -> Task<bool> {
    co_await loop.spawn([&] { return witness.held; });
    co_return witness.is_released();
  });
  assert(loop.run() && op.get());
}

TEST(a_long_loop_of_tasks_needs_no_stack) {
  auto op = Queue().spawn([]() -> Task<int> {
    int sum = 0;
    for (int i = 0; i < 200000; i++) sum += co_await at_once(1);
    co_return sum;
  });
  assert(op.get() == 200000);
}

static Operation<> descend(Queue queue, int depth, Token<> bottom) {
  if (depth == 0) return bottom.finish(), oprun::timer(1h);
  return queue.spawn([=]() -> Task<> { co_await descend(queue, depth - 1, bottom); });
}

TEST(a_cancel_goes_down_a_long_chain_of_awaits_with_no_stack) {
  Queue queue;
  Token<> bottom = oprun::promise();
  auto top = descend(queue, 20000, bottom);
  bottom.operation().get();
  assert(top.cancel() && ended_as(top, OPRUN_E_CANCELLED) && queue.wait());
}

TEST(cancels_race_with_awaits) {
  Queue queue, other;
  for (int round = 0; round < 500; round++) {
    std::atomic<int> steps{0};
    auto op = queue.spawn([&](const Operation<> &self) -> Task<> {
      for (; !self.is_cancelled(); steps++) co_await other.spawn([] {});
      co_await oprun::timer(1h);
    });
    while (steps < round % 4) std::this_thread::yield();
    assert(op.cancel() && ended_as(op, OPRUN_E_CANCELLED));
  }
}

TEST(a_task_is_awaited_once) {
  auto op = Queue().spawn([]() -> Task<> {
    Task<int> task = at_once(1);
    co_await task;
    co_await task;
  });
  assert(ended_as(op, OPRUN_E_BAD_ARGUMENT));
}
