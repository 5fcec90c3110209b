// One attempt of an async operation. The C calls act on whichever attempt is running, so this
// lets nothing through once its own is over.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "operation.hpp"

namespace oprun::detail {

class Attempt;

struct CancelHandler {
  virtual ~CancelHandler() = default;
  // `attempt` is null if its last token has just been dropped.
  virtual void run(std::shared_ptr<Attempt> attempt) noexcept = 0;
};

struct CancelHandlers {
  std::weak_ptr<Attempt> attempt;
  std::shared_ptr<CancelHandler> own;   // the program's
  std::shared_ptr<CancelHandler> stop;  // behind the attempt's stop token
};

// The context of an operation's C cancel handler. All its attempts share one, so that a million
// of them leave nothing behind.
struct CancelState {
  // Handlers are run and destroyed outside the lock, since that is the program's code.
  CancelHandlers take() noexcept {
    std::lock_guard<std::mutex> lock(mutex);
    return std::exchange(handlers, {});
  }

  std::mutex mutex;
  CancelHandlers handlers;
  std::atomic<bool> is_kept_until_end{false};
};

// What the copies of a token share.
class Attempt : public std::enable_shared_from_this<Attempt> {
 public:
  Attempt(oprun_op *running, std::shared_ptr<CancelState> state) noexcept
      : op(retain, running), state_(std::move(state)) {}
  ~Attempt() {
    if (claim()) oprun_op_fail(op.raw(), OPRUN_DOMAIN, OPRUN_E_ABANDONED, "its token was dropped");
  }

  // True for the one caller that is to finish the attempt.
  bool claim() noexcept {
    if (is_over_) return false;
    CancelHandlers dropped;
    std::lock_guard<std::mutex> lock(state_->mutex);
    if (is_over_) return false;
    is_over_.store(true, std::memory_order_release);
    dropped = std::exchange(state_->handlers, {});
    return true;
  }
  bool is_over() const noexcept { return is_over_; }

  void set_progress(double fraction) {
    std::lock_guard<std::mutex> lock(state_->mutex);
    if (!is_over_) succeeded(oprun_op_set_progress(op.raw(), fraction), OPRUN_E_ALREADY_FINISHED);
  }

  // Sets, replaces or removes the program's handler.
  void on_cancel(std::shared_ptr<CancelHandler> handler) {
    bool is_removal = !handler;
    if (change_handlers([&](CancelHandlers &now) { now.own.swap(handler); }) && !is_removal) arm();
  }
  // The attempt's one Stop, which is made at the first call. Null if that comes after the end.
  template <class Stop>
  std::shared_ptr<Stop> stop_handler() {
    std::shared_ptr<CancelHandler> stop;
    bool is_running = change_handlers([&](CancelHandlers &now) {
      if (!stop_) stop_ = std::make_shared<Stop>();
      now.stop = stop = stop_;
    });
    if (is_running) arm();
    return std::static_pointer_cast<Stop>(stop);
  }
  // Has a cancel reach the handlers. If the attempt ends meanwhile, this may act on the next. That
  // is harmless: it sets the same.
  void arm() {
    oprun_code code = oprun_op_on_cancel(op.raw(), cancelled, state_.get());
    if (!is_over_) succeeded(code, OPRUN_E_ALREADY_FINISHED);
  }

  const Operation<> op;

 private:
  // Drops the handlers of an operation that ended without its token, as a promise can.
  struct Keeper {
    explicit Keeper(std::shared_ptr<CancelState> kept) noexcept : state(std::move(kept)) {}
    ~Keeper() { state->take(); }
    std::shared_ptr<CancelState> state;
  };

  template <class Change>
  bool change_handlers(Change change) {
    keep_state_until_end();
    std::lock_guard<std::mutex> lock(state_->mutex);
    if (is_over_ || op.state() == OPRUN_FINISHED) return false;
    change(state_->handlers);
    state_->handlers.attempt = weak_from_this();
    return true;
  }
  void keep_state_until_end() {
    if (is_over_ || state_->is_kept_until_end) return;
    keep_until_end(op.raw(), std::make_unique<Keeper>(state_));
    state_->is_kept_until_end = true;
  }
  static void cancelled(oprun_op *, void *state) noexcept {
    CancelHandlers handlers = static_cast<CancelState *>(state)->take();
    std::shared_ptr<Attempt> attempt = handlers.attempt.lock();
    if (handlers.stop) handlers.stop->run(attempt);
    if (handlers.own) handlers.own->run(attempt);
  }

  const std::shared_ptr<CancelState> state_;
  std::shared_ptr<CancelHandler> stop_;  // guarded by the state's mutex
  std::atomic<bool> is_over_{false};     // set under that mutex
};

}  // namespace oprun::detail
