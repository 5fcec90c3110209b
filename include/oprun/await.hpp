// co_await on an operation, from a coroutine of any type.
#pragma once

#include "token.hpp"

#ifdef __cpp_lib_coroutine

#include <atomic>
#include <coroutine>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace oprun {

namespace detail {

// Passes a body's cancel on to what it awaits, then and later. It holds no reference: what is no
// longer awaited has ended, and a stale handle is merely refused.
class CancelAwaited final : public CancelHandler {
 public:
  void watch(oprun_op *op) noexcept {
    awaited_ = op;
    if (is_cancelled_) cancel(op);
  }
  void stop_watching() noexcept { awaited_.store(nullptr, std::memory_order_release); }
  void run(std::shared_ptr<Attempt>) noexcept override {
    is_cancelled_ = true;
    if (oprun_op *op = awaited_) cancel(op);
  }

 private:
  // It may be a body which awaits another, to any depth, so only a thread's outermost call cancels.
  static void cancel(oprun_op *op) noexcept {
    static thread_local std::vector<oprun_op *> *outermost;
    if (outermost) return outermost->push_back(op);
    std::vector<oprun_op *> pending;
    outermost = &pending;
    oprun_op_cancel(op);
    while (!pending.empty()) {
      oprun_op *next = pending.back();
      pending.pop_back();
      oprun_op_cancel(next);
    }
    outermost = nullptr;
  }

  std::atomic<oprun_op *> awaited_{nullptr};
  std::atomic<bool> is_cancelled_{false};
};

// What lasts for one attempt of a coroutine body, which may take its arguments by reference.
struct BodyContext {
  explicit BodyContext(std::shared_ptr<Attempt> running) noexcept : attempt(std::move(running)) {}

  void pass_on_cancel(oprun_op *awaited) const {
    if (canceller) {
      attempt->arm();  // The body may have used an OnCancel since its last await.
    } else {
      auto made = std::make_shared<CancelAwaited>();
      attempt->on_cancel(made);
      canceller = std::move(made);
    }
    canceller->watch(awaited);
  }

  std::shared_ptr<Attempt> attempt;
  mutable std::shared_ptr<CancelAwaited> canceller;  // made at the first await
  oprun_queue *home = oprun_queue_current();
#ifdef __cpp_lib_jthread
  std::stop_token stop;
#endif
};

// The base of the promise of a coroutine that may be part of a body.
struct PartOfBody {
  const BodyContext *body = nullptr;
};

template <class Promise>
const BodyContext *body_of([[maybe_unused]] std::coroutine_handle<Promise> coroutine) noexcept {
  if constexpr (std::is_base_of_v<PartOfBody, Promise>) return coroutine.promise().body;
  return nullptr;
}

// Suspends until an operation has ended. Going on inside its completion would hold up its slot,
// its dependents and its waiters. So that only finishes a promise, whose completion resumes the
// coroutine on its own queue.
class EndAwaiter {
 public:
  EndAwaiter(OperationHandle op, bool passes_on_cancel) noexcept
      : op_(std::move(op)), passes_on_cancel_(passes_on_cancel) {}

  bool await_ready() const {
    oprun_code code = oprun_op_wait(op_.raw(), 0);
    return code == OPRUN_E_FAILED || succeeded(code, OPRUN_E_NOT_FINISHED);
  }
  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> coroutine) {
    coroutine_ = coroutine;
    body_ = body_of(coroutine);
    if (body_ && passes_on_cancel_) body_->pass_on_cancel(op_.raw());
    prepare_wake_up();
    // From here on, another thread may resume the coroutine and destroy this object.
    oprun_code code = oprun_op_on_complete(op_.raw(), nullptr, wake, this);
    if (code == OPRUN_OK) return;
    if (code != OPRUN_E_CLOSED) refusal_ = code;  // CLOSED means that it has ended
    wake(nullptr, nullptr, this);
  }
  void await_resume() const {
    if (body_ && passes_on_cancel_) body_->canceller->stop_watching();
    check(refusal_);
  }

 protected:
  OperationHandle op_;

 private:
  void prepare_wake_up() {
    OperationHandle promise(adopt, created(oprun_op_create_promise()));
    oprun_queue *home = body_ ? body_->home : oprun_queue_current();
    oprun_code code = oprun_op_on_complete(promise.raw(), home, resume, coroutine_.address());
    if (code == OPRUN_OK) wake_up_ = std::move(promise);
    if (!body_ || code == OPRUN_E_NO_MEMORY) check(code);
  }
  static void resume(oprun_op *, oprun_error *, void *coroutine) noexcept {
    std::coroutine_handle<>::from_address(coroutine).resume();
  }
  static void wake(oprun_op *, oprun_error *, void *context) noexcept {
    auto &self = *static_cast<EndAwaiter *>(context);
    if (OperationHandle promise = std::move(self.wake_up_)) {
      oprun_op_finish(promise.raw(), nullptr);
    } else {
      self.resume_on_closed_queue();
    }
  }
  // A closed queue still calls the observers of its own operations, and calls a new one at once.
  void resume_on_closed_queue() noexcept {
    try {
      body_->attempt->op.observe([coroutine = coroutine_]() mutable {
        if (coroutine) std::exchange(coroutine, nullptr).resume();
      });
    } catch (...) {
      refusal_ = OPRUN_E_NO_MEMORY;
      coroutine_.resume();
    }
  }

  bool passes_on_cancel_;
  oprun_code refusal_ = OPRUN_OK;
  std::coroutine_handle<> coroutine_;
  const BodyContext *body_ = nullptr;
  OperationHandle wake_up_;
};

// Like get(), it gives a reference for a named handle, and a value for a temporary.
template <class T, bool gives_value>
struct ResultAwaiter : EndAwaiter {
  explicit ResultAwaiter(OperationHandle op) noexcept : EndAwaiter(std::move(op), true) {}

  std::conditional_t<gives_value, T, std::add_lvalue_reference_t<T>> await_resume() const {
    EndAwaiter::await_resume();
    if constexpr (gives_value && !std::is_void_v<T>) {
      return detail::copy_or_move(result_of<T>(op_.raw()));
    } else {
      return result_of<T>(op_.raw());
    }
  }
};

}  // namespace detail

// get() for a coroutine, which goes on in a callback of the queue that it was on, or else on the
// pool. A cancel or a timeout of a coroutine body cancels the operation that it awaits.
template <class T>
auto operator co_await(const Operation<T> &op) noexcept {
  return detail::ResultAwaiter<T, false>(op);
}
template <class T>
auto operator co_await(Operation<T> &&op) noexcept {
  return detail::ResultAwaiter<T, true>(std::move(op));
}

// wait() for a coroutine: awaiting this neither cancels `op` nor throws its error.
[[nodiscard]] inline auto end_of(OperationHandle op) noexcept {
  return detail::EndAwaiter(std::move(op), false);
}

}  // namespace oprun

#endif
