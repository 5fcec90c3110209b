// Coroutines as bodies.
#pragma once

#include "await.hpp"
#include "body.hpp"

#ifdef __cpp_lib_coroutine

#include <atomic>
#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

namespace oprun {

namespace detail {

// A task and its caller meet when the one has ended and the other has suspended. The second to
// arrive goes on as the caller. So a loop over tasks that never suspend needs no stack, also
// where the compiler makes no tail calls.
struct TaskPromiseBase : PartOfBody {
  struct Ending : std::suspend_always {
    template <class Promise>
    void await_suspend(std::coroutine_handle<Promise> task) const noexcept {
      if (!task.promise().caller) return task.promise().end_attempt();
      if (!task.promise().is_first_to_arrive()) task.promise().caller.resume();
    }
  };

  std::suspend_always initial_suspend() const noexcept { return {}; }
  Ending final_suspend() const noexcept { return {}; }
  void unhandled_exception() noexcept { thrown = std::current_exception(); }
  bool is_first_to_arrive() noexcept {
    return !one_has_arrived.load(std::memory_order_acquire) && !one_has_arrived.exchange(true);
  }

  std::coroutine_handle<> caller;  // none for the body itself
  std::exception_ptr thrown;
  std::atomic<bool> one_has_arrived{false};
};

template <class T>
struct TaskPromise : TaskPromiseBase {
  template <class Value = T, class = std::enable_if_t<std::is_convertible_v<Value, T>>>
  void return_value(Value &&value) {
    result.emplace(std::forward<Value>(value));
  }
  std::optional<T> result;
};
template <>
struct TaskPromise<void> : TaskPromiseBase {
  void return_void() const noexcept {}
};

struct TaskStarter;

}  // namespace detail

// What a coroutine returns to be a body, or to be awaited by one as a subroutine. It starts when
// it is awaited, which can be done once.
template <class T>
class [[nodiscard]] Task {
 public:
  struct promise_type : detail::TaskPromise<T> {
    Task get_return_object() noexcept { return Task(Coroutine::from_promise(*this)); }

    // The frame goes first, so that nothing of the body is left when its operation ends.
    void end_attempt() noexcept {
      std::unique_ptr<const detail::BodyContext> context(this->body);
      Token<T> token(context->attempt);
      Error failure = detail::error_thrown_by([&] {
        if constexpr (std::is_void_v<T>) {
          get_return_object().await_resume();
          token.finish();
        } else {
          T value = get_return_object().await_resume();
          token.finish(std::move(value));
        }
      });
      if (failure) token.fail(failure);
    }
  };

  Task(Task &&other) noexcept : coroutine_(std::exchange(other.coroutine_, nullptr)) {}
  Task &operator=(Task other) noexcept {
    std::swap(coroutine_, other.coroutine_);
    return *this;
  }
  ~Task() {
    if (coroutine_) coroutine_.destroy();
  }

  bool await_ready() const {
    if (coroutine_ && !coroutine_.promise().caller) return false;
    throw Error(OPRUN_DOMAIN, OPRUN_E_BAD_ARGUMENT, "the task was already awaited or moved");
  }
  template <class Promise>
  bool await_suspend(std::coroutine_handle<Promise> caller) const noexcept {
    promise_type &promise = coroutine_.promise();
    promise.caller = caller;
    promise.body = detail::body_of(caller);
    coroutine_.resume();
    return promise.is_first_to_arrive();
  }
  T await_resume() const {
    promise_type &promise = coroutine_.promise();
    if (promise.thrown) std::rethrow_exception(promise.thrown);
    if constexpr (!std::is_void_v<T>) return std::move(*promise.result);
  }

 private:
  friend detail::TaskStarter;
  using Coroutine = std::coroutine_handle<promise_type>;
  explicit Task(Coroutine coroutine) noexcept : coroutine_(coroutine) {}

  Coroutine coroutine_;
};

namespace detail {

struct TaskStarter {
  // From here on the task owns its frame and its context, until end_attempt.
  template <class T>
  static void start(Task<T> task, std::unique_ptr<BodyContext> &context) {
    task.await_ready();
    task.coroutine_.promise().body = context.release();
    std::exchange(task.coroutine_, nullptr).resume();
  }
};

template <class F>
Returned<F> call_coroutine(F &body, BodyContext &context) {
#ifdef __cpp_lib_jthread
  if constexpr (takes_stop_token<F>) {
    context.stop = Token<>(context.attempt).stop_token();
    return detail::call(body, context.attempt->op, context.stop);
  } else
#endif
    return detail::call(body, context.attempt->op);
}

template <class F>
Operation<Result<F>> create_coroutine(F body) {
  return create_async<Result<F>>(
      [function = std::move(body)](const std::shared_ptr<Attempt> &attempt) mutable {
        auto context = std::make_unique<BodyContext>(attempt);
        TaskStarter::start(detail::call_coroutine(function, *context), context);
      });
}

}  // namespace detail

}  // namespace oprun

#endif
