// oprun for C++17: owning handles, lambdas, typed results and exceptions, over oprun.h.
//
// Each method is the C function of the same name, whose comment in oprun.h applies. A refusal is
// thrown as an oprun::Error. What a body throws becomes its operation's error. A completion, an
// observer or a cancel handler has nobody to throw to, so there an exception calls std::terminate.
#ifndef OPRUN_HPP
#define OPRUN_HPP

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <system_error>
#include <type_traits>
#include <utility>
#include <vector>

#include "oprun.h"

namespace oprun {

// ---- Handles ----

// How a C handle is wrapped: by taking over a reference, or by adding one.
enum Ownership { adopt, retain };

// One reference, or none. Copies refer to the same operation, queue or error.
template <class Raw, Raw *(*retain_raw)(Raw *), oprun_code (*release_raw)(Raw *)>
class Handle {
 public:
  Handle() = default;
  Handle(Ownership how, Raw *raw) noexcept : raw_(raw && how == retain ? retain_raw(raw) : raw) {}
  Handle(const Handle &other) noexcept : Handle(retain, other.raw_) {}
  Handle(Handle &&other) noexcept : raw_(other.detach()) {}
  Handle &operator=(Handle other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~Handle() {
    if (raw_) release_raw(raw_);
  }

  // Borrowed, for calls into C.
  Raw *raw() const noexcept { return raw_; }
  // Hands the reference to the caller.
  [[nodiscard]] Raw *detach() noexcept { return std::exchange(raw_, nullptr); }
  explicit operator bool() const noexcept { return raw_ != nullptr; }
  bool operator==(const Handle &other) const noexcept { return raw_ == other.raw_; }
  bool operator!=(const Handle &other) const noexcept { return raw_ != other.raw_; }

 private:
  Raw *raw_ = nullptr;
};

using ErrorHandle = Handle<oprun_error, oprun_error_retain, oprun_error_release>;
using OperationHandle = Handle<oprun_op, oprun_op_retain, oprun_op_release>;
using QueueHandle = Handle<oprun_queue, oprun_queue_retain, oprun_queue_release>;

// ---- Errors ----

// The domain of an exception that has no code of its own. Its code is 1.
inline constexpr char exception_domain[] = "c++";

// Throws unless the code is OPRUN_OK. It suits any C function that has no wrapper here.
inline void check(oprun_code code);

namespace detail {

template <class T>
void destroy(void *value) noexcept {
  delete static_cast<T *>(value);
}

template <class Raw>
Raw *created(Raw *raw) {
  if (!raw) check(oprun_last_refusal());
  return raw;
}

// False for the one code that is an answer rather than a refusal.
inline bool succeeded(oprun_code code, oprun_code no) {
  if (code != no) check(code);
  return code != no;
}

// C would silently cut a string at its first NUL.
inline const char *c_string(const std::string &text) {
  if (text.find('\0') != std::string::npos) check(OPRUN_E_BAD_ARGUMENT);
  return text.c_str();
}

inline std::string copy(const char *text) { return text ? text : ""; }

}  // namespace detail

// An error tree, which can be thrown. An empty one is false, and means success.
class Error final : public std::exception, public ErrorHandle {
 public:
  using ErrorHandle::ErrorHandle;
  Error() = default;
  Error(const char *domain, std::int64_t code, const char *message = nullptr) noexcept
      : ErrorHandle(adopt, oprun_error_create(domain, code, message)) {}
  Error(const char *domain, std::int64_t code, const std::string &message)
      : Error(domain, code, detail::c_string(message)) {}

  // An Error stays itself. Any other exception is kept inside one, for rethrow. Never empty.
  static Error from(const std::exception_ptr &thrown) noexcept {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const Error &error) {
      if (error) return error;
    } catch (const std::exception &caught) {
      return translate(caught).keeping(thrown);
    } catch (...) {
      return Error(exception_domain, 1, "unknown exception").keeping(thrown);
    }
    return Error(OPRUN_DOMAIN, OPRUN_E_BAD_ARGUMENT, "an empty error was given as a failure");
  }

  // Throws the exception that this error was made from, or else the error itself.
  [[noreturn]] void rethrow() const {
    if (!*this || !oprun_error_info(raw(), payload_key)) throw *this;
    std::rethrow_exception(*static_cast<std::exception_ptr *>(oprun_error_payload(raw())));
  }

  Error &add_underlying(const Error &cause) {
    check(oprun_error_add_underlying(raw(), cause.raw()));
    return *this;
  }
  Error &set_info(const std::string &key, const std::string &value) {
    check(oprun_error_set_info(raw(), detail::c_string(key), detail::c_string(value)));
    return *this;
  }

  const char *what() const noexcept override { return *this ? oprun_error_message(raw()) : ""; }
  std::string domain() const { return *this ? oprun_error_domain(raw()) : ""; }
  std::int64_t code() const noexcept { return oprun_error_code(raw()); }
  bool is(const char *domain, std::int64_t code) const noexcept {
    return *this && oprun_error_is(raw(), domain, code);
  }
  std::optional<std::string> info(const std::string &key) const {
    if (const char *value = oprun_error_info(raw(), detail::c_string(key))) return value;
    return std::nullopt;
  }
  std::vector<Error> underlying() const {
    std::vector<Error> causes(oprun_error_underlying_count(raw()));
    for (std::size_t i = 0; i < causes.size(); i++) {
      causes[i] = Error(retain, oprun_error_underlying(raw(), i));
    }
    return causes;
  }
  std::string describe() const {
    std::string text(oprun_error_describe(raw(), nullptr, 0), '\0');
    oprun_error_describe(raw(), text.data(), text.size() + 1);
    return text;
  }

 private:
  // Marks a payload as ours, since another binding in the process attaches its own.
  static constexpr char payload_key[] = "c++ payload";

  static Error translate(const std::exception &caught) noexcept {
    if (dynamic_cast<const std::bad_alloc *>(&caught)) return {OPRUN_DOMAIN, OPRUN_E_NO_MEMORY};
    auto *system = dynamic_cast<const std::system_error *>(&caught);
    auto condition = system ? system->code().default_error_condition() : std::error_condition();
    bool is_errno = condition && condition.category() == std::generic_category();
    Error error(is_errno ? OPRUN_DOMAIN_POSIX : exception_domain, is_errno ? condition.value() : 1,
                caught.what());
    auto *nested = dynamic_cast<const std::nested_exception *>(&caught);
    if (nested && nested->nested_ptr()) {
      oprun_error_add_underlying(error.raw(), from(nested->nested_ptr()).raw());
    }
    return error;
  }

  // Without memory the error only lacks its payload, and is rethrown as itself.
  Error keeping(const std::exception_ptr &thrown) const noexcept {
    auto *kept = new (std::nothrow) std::exception_ptr(thrown);
    auto destroy = detail::destroy<std::exception_ptr>;
    if (kept && oprun_error_set_payload(raw(), kept, destroy) == OPRUN_OK) {
      oprun_error_set_info(raw(), payload_key, "std::exception_ptr");
    }
    return *this;
  }
};

inline void check(oprun_code code) {
  if (code != OPRUN_OK) throw Error(OPRUN_DOMAIN, code);
}

// ---- Times ----

// Any std::chrono duration, rounded up to milliseconds. A negative one is 0, never `forever`.
struct Duration {
  constexpr Duration() = default;
  template <class Rep, class Period>
  constexpr Duration(std::chrono::duration<Rep, Period> time) {
    std::chrono::duration<long double, std::milli> exact = time;
    if (exact.count() >= INT64_MAX) {
      ms = INT64_MAX;
    } else {
      ms = exact.count() > 0 ? std::chrono::ceil<std::chrono::milliseconds>(exact).count() : 0;
    }
  }
  std::int64_t ms = OPRUN_FOREVER;
};

inline constexpr Duration forever;

// ---- Closures ----

namespace detail {

// Wraps a handle that a callback receives, without touching its count.
template <class Wrapper>
struct Borrowed {
  template <class Raw>
  explicit Borrowed(Raw *raw) : value(adopt, raw) {}
  ~Borrowed() { static_cast<void>(value.detach()); }
  Wrapper value;
};

// Calls `function` with the last of these arguments, as many as it takes.
template <class F>
decltype(auto) call(F &function) {
  return function();
}
template <class F, class First, class... Rest>
decltype(auto) call(F &function, const First &first, const Rest &...rest) {
  if constexpr (std::is_invocable_v<F &, const First &, const Rest &...>) {
    return function(first, rest...);
  } else {
    return detail::call(function, rest...);
  }
}

// Gives a class its memory from blocks. One thread makes a closure and another frees it, which is
// malloc's slowest case, so each thread fills a block, and the last to leave a block frees it.
class InBlock {
 public:
  static constexpr std::size_t max_size = 128, alignment = alignof(void *);

  static void *operator new(std::size_t size) {
    Cursor &here = cursor();
    if (here.room < share(size)) return in_new_block(share(size));
    return here.take(share(size));
  }
  static void operator delete(void *object, std::size_t size) noexcept {
    give_back(static_cast<Block **>(object)[-1], share(size));
  }

 private:
  // A block starts with the count of its bytes that are not yet given back.
  using Block = std::atomic<std::size_t>;
  // Small, since one closure that lives long keeps its whole block.
  static constexpr std::size_t block_size = 4096;

  // It holds the count's own bytes and the room after them, and hands that out from the end.
  struct Cursor {
    void *take(std::size_t bytes) noexcept {
      room -= bytes;
      return new (reinterpret_cast<char *>(block + 1) + room) Block *(block) + 1;
    }
    void leave() noexcept {
      if (block) give_back(std::exchange(block, nullptr), sizeof(Block) + std::exchange(room, 0));
    }
    Block *block;
    std::size_t room;
    bool is_exiting;
  };
  // Apart from the cursor, which must still work in destructors that run after this one.
  struct AtThreadExit {
    ~AtThreadExit() {
      cursor().leave();
      cursor().is_exiting = true;
    }
  };

  static Cursor &cursor() noexcept {
    static thread_local Cursor mine;
    return mine;
  }
  // Each object follows the address of its block.
  static constexpr std::size_t share(std::size_t size) noexcept {
    return sizeof(Block *) + (size + alignment - 1) / alignment * alignment;
  }
  static void *in_new_block(std::size_t bytes) {
    Cursor &here = cursor();
    if (!here.is_exiting) {
      static thread_local AtThreadExit guard;
    }
    auto *block = new (::operator new(block_size)) Block(block_size);
    here.leave();
    here.block = block;
    here.room = block_size - sizeof(Block);
    void *object = here.take(bytes);
    if (here.is_exiting) here.leave();
    return object;
  }
  static void give_back(Block *block, std::size_t bytes) noexcept {
    if (block->fetch_sub(bytes, std::memory_order_acq_rel) == bytes) ::operator delete(block);
  }
};

struct OnHeap {};

// What a context points to.
template <class F>
struct Closure
    : std::conditional_t<sizeof(F) <= InBlock::max_size && alignof(F) <= InBlock::alignment,
                         InBlock, OnHeap> {
  explicit Closure(F &&moved) : function(std::move(moved)) {}
  static F &at(void *context) noexcept { return static_cast<Closure *>(context)->function; }
  F function;
};

// Moves `function` to a closure, and lets go of it only if `attach` accepts it as a context.
template <class F, class Attach>
void hand_over(F function, Attach attach) {
  auto context = std::make_unique<Closure<F>>(std::move(function));
  check(attach(context.get()));
  static_cast<void>(context.release());
}

template <class F>
void destroy_context(oprun_op *, oprun_error *, void *context) noexcept {
  destroy<Closure<F>>(context);
}

// Keeps `function` until `op` has ended, after which no body or cancel handler of it runs.
template <class F>
void keep_until_end(oprun_op *op, std::unique_ptr<Closure<F>> function) {
  check(oprun_op_on_complete(op, nullptr, destroy_context<F>, function.get()));
  static_cast<void>(function.release());
}

}  // namespace detail

// ---- Operations ----

// An operation whose result is a T. Operation<> has none, or one that is of no interest.
template <class T = void>
class Operation : public OperationHandle {
 public:
  using OperationHandle::OperationHandle;
  Operation() = default;
  template <class U, class Self = T, class = std::enable_if_t<std::is_void_v<Self>>>
  Operation(Operation<U> other) noexcept : OperationHandle(std::move(other)) {}
  // Unchecked, like static_cast: the caller knows the type of the result.
  template <class U>
  Operation<U> as() const noexcept {
    return {retain, raw()};
  }

  const Operation &set_name(const std::string &name) const {
    return chain(oprun_op_set_name(raw(), detail::c_string(name)));
  }
  const Operation &needs(const OperationHandle &dependency) const {
    return chain(oprun_op_needs(raw(), dependency.raw()));
  }
  const Operation &follows(const OperationHandle &dependency) const {
    return chain(oprun_op_follows(raw(), dependency.raw()));
  }
  const Operation &set_delay(Duration delay) const {
    return chain(oprun_op_set_delay(raw(), delay.ms));
  }
  const Operation &set_timeout(Duration timeout) const {
    return chain(oprun_op_set_timeout(raw(), timeout.ms));
  }
  const Operation &set_priority(std::int32_t priority) const {
    return chain(oprun_op_set_priority(raw(), priority));
  }
  const Operation &set_retry(std::uint32_t max_attempts, Duration first_pause,
                             Duration max_pause = forever) const {
    return chain(oprun_op_set_retry(raw(), max_attempts, first_pause.ms, max_pause.ms));
  }
  const Operation &start() const { return chain(oprun_op_start(raw())); }
  void set_progress(double fraction) const { check(oprun_op_set_progress(raw(), fraction)); }

  // `completion` takes (const Operation<T> &, const Error &), the error alone, or nothing.
  template <class F>
  const Operation &on_complete(F completion, const QueueHandle &on = {}) const {
    detail::hand_over(std::move(completion), [&](void *context) {
      return oprun_op_on_complete(raw(), on.raw(), complete<F>, context);
    });
    return *this;
  }
  // `observer` takes (const Operation<T> &, int32_t event), or the event alone.
  template <class F>
  const Operation &observe(F observer, const QueueHandle &on = {}) const {
    detail::hand_over(std::move(observer), [&](void *context) {
      return oprun_op_observe(raw(), on.raw(), notify<F>, context);
    });
    return *this;
  }

  // False if it is too late.
  bool cancel(const Error &reason = {}) const {
    return detail::succeeded(oprun_op_cancel_with(raw(), reason.raw()), OPRUN_E_ALREADY_FINISHED);
  }
  // True once it has ended in any way; false when the time is up.
  bool wait(Duration timeout = forever) const {
    oprun_code code = oprun_op_wait(raw(), timeout.ms);
    return code == OPRUN_E_FAILED || detail::succeeded(code, OPRUN_E_NOT_FINISHED);
  }
  // Waits, then returns the result or rethrows the error. The result lasts as long as a handle.
  std::add_lvalue_reference_t<T> get() const & {
    // Its own completion may not wait for it, and has no need to.
    if (oprun_op_wait(raw(), forever.ms) == OPRUN_E_WOULD_DEADLOCK && state() != OPRUN_FINISHED) {
      check(OPRUN_E_WOULD_DEADLOCK);
    }
    if (Error failure = error()) failure.rethrow();
    if constexpr (!std::is_void_v<T>) {
      if (void *result = oprun_op_result(raw())) return *static_cast<T *>(result);
      throw Error(OPRUN_DOMAIN, OPRUN_E_BAD_ARGUMENT, "the operation has no result");
    }
  }
  // A temporary handle may be the last, so it gives a copy.
  T get() const && { return get(); }

  Error error() const noexcept { return {retain, oprun_op_error(raw())}; }
  std::int32_t state() const noexcept { return oprun_op_state(raw()); }
  bool is_cancelled() const noexcept { return oprun_op_is_cancelled(raw()) != 0; }
  std::uint32_t attempts() const noexcept { return oprun_op_attempts(raw()); }
  double progress() const noexcept { return oprun_op_progress(raw()); }
  std::string name() const { return detail::copy(oprun_op_name(raw())); }
  Operation<> dependency(std::size_t index) const noexcept {
    return {retain, oprun_op_dependency(raw(), index)};
  }
  Operation<> parent() const noexcept { return {retain, oprun_op_parent(raw())}; }

 private:
  const Operation &chain(oprun_code code) const {
    check(code);
    return *this;
  }
  template <class F>
  static void complete(oprun_op *op, oprun_error *error, void *context) noexcept {
    detail::call(detail::Closure<F>::at(context), detail::Borrowed<Operation>(op).value,
                 detail::Borrowed<Error>(error).value);
    detail::destroy<detail::Closure<F>>(context);
  }
  template <class F>
  static void notify(oprun_op *op, std::int32_t event, void *context) noexcept {
    detail::call(detail::Closure<F>::at(context), detail::Borrowed<Operation>(op).value, event);
    if (event == OPRUN_FINISHED) detail::destroy<detail::Closure<F>>(context);
  }
};

namespace detail {

template <class F>
using Result = std::decay_t<decltype(detail::call(std::declval<F &>(), Operation<>()))>;

template <class F>
void run_plain(oprun_op *op, void *context) noexcept {
  Error failure;
  try {
    F &body = Closure<F>::at(context);
    Borrowed<Operation<>> self(op);
    if constexpr (std::is_void_v<Result<F>>) {
      detail::call(body, self.value);
    } else {
      auto *result = new Result<F>(detail::call(body, self.value));
      check(oprun_op_set_result(op, result, destroy<Result<F>>));
    }
  } catch (...) {
    failure = Error::from(std::current_exception());
  }
  if (failure) oprun_op_finish(op, failure.raw());
}

template <class T, class F>
Operation<T> create(oprun_op *(*make)(oprun_fn, void *), oprun_fn run, F body) {
  auto context = std::make_unique<Closure<F>>(std::move(body));
  Operation<T> op(adopt, created(make(run, context.get())));
  keep_until_end(op.raw(), std::move(context));
  return op;
}

// What the copies of a token share. It finishes its attempt exactly once, because the runtime
// would take a second finish for the next attempt's.
struct Attempt {
  explicit Attempt(oprun_op *running) noexcept : op(retain, running) {}
  ~Attempt() {
    if (claim()) oprun_op_fail(op.raw(), OPRUN_DOMAIN, OPRUN_E_ABANDONED, "its token was dropped");
  }
  bool claim() noexcept { return !is_over.exchange(true); }

  Operation<> op;
  std::atomic<bool> is_over{false};
};

}  // namespace detail

// The duty to finish one attempt of an async operation, or a promise, from any thread. If the
// last copy is dropped unfinished, the operation fails as ABANDONED.
template <class T = void>
class Token {
 public:
  // Takes on that duty for a running operation.
  explicit Token(oprun_op *op) : attempt_(std::make_shared<detail::Attempt>(op)) {}

  // The first finish or fail stands, and later ones give false. The arguments make the T.
  template <class... Arguments>
  bool finish(Arguments &&...arguments) const {
    if constexpr (std::is_void_v<T>) {
      static_assert(sizeof...(Arguments) == 0, "a Token<> takes no result");
      return claim() && end(OPRUN_OK);
    } else {
      auto result = std::make_unique<T>(std::forward<Arguments>(arguments)...);
      return claim() && end(oprun_op_set_result(raw(), result.release(), detail::destroy<T>));
    }
  }
  bool fail(const Error &error) const noexcept {
    if (!error) return fail(std::exception_ptr());
    return claim() && oprun_op_finish(raw(), error.raw()) == OPRUN_OK;
  }
  bool fail(const std::exception_ptr &thrown) const noexcept {
    return fail(Error::from(thrown));
  }

  // `handler` takes this token, or nothing. One that captured a copy would keep it from being
  // dropped. Like set_progress, this does nothing once the attempt is over.
  template <class F>
  void on_cancel(F handler) const {
    if (is_over()) return;
    auto context =
        std::make_unique<detail::Closure<Handler<F>>>(Handler<F>{std::move(handler), attempt_});
    void *kept = context.get();
    detail::keep_until_end(raw(), std::move(context));
    detail::succeeded(oprun_op_on_cancel(raw(), cancelled<F>, kept), OPRUN_E_ALREADY_FINISHED);
  }
  void set_progress(double fraction) const {
    if (is_over()) return;
    detail::succeeded(oprun_op_set_progress(raw(), fraction), OPRUN_E_ALREADY_FINISHED);
  }
  // Also true once the attempt is over, since nobody wants its work then.
  bool is_cancelled() const noexcept { return is_over() || attempt_->op.is_cancelled(); }
  Operation<T> operation() const noexcept { return {retain, raw()}; }

 private:
  template <class F>
  struct Handler {
    F function;
    std::weak_ptr<detail::Attempt> attempt;
  };

  explicit Token(std::shared_ptr<detail::Attempt> attempt) : attempt_(std::move(attempt)) {}
  oprun_op *raw() const noexcept { return attempt_ ? attempt_->op.raw() : nullptr; }
  bool is_over() const noexcept { return !attempt_ || attempt_->is_over; }
  bool claim() const noexcept { return attempt_ && attempt_->claim(); }
  bool end(oprun_code stored) const noexcept {
    Error failure = stored == OPRUN_OK ? Error() : Error(OPRUN_DOMAIN, stored);
    return oprun_op_finish(raw(), failure.raw()) == OPRUN_OK && !failure;
  }
  template <class F>
  static void cancelled(oprun_op *, void *context) noexcept {
    auto &handler = detail::Closure<Handler<F>>::at(context);
    detail::call(handler.function, Token(handler.attempt.lock()));
  }

  std::shared_ptr<detail::Attempt> attempt_;
};

// A plain operation. `body` takes (const Operation<> &self) or nothing, and returns the result.
template <class F>
[[nodiscard]] Operation<detail::Result<F>> operation(F body) {
  return detail::create<detail::Result<F>>(oprun_op_create, detail::run_plain<F>, std::move(body));
}

// An async operation. `body` takes a Token<T>, and passes it to whatever finishes the work.
template <class T = void, class F>
[[nodiscard]] Operation<T> async(F body) {
  oprun_fn run = [](oprun_op *op, void *context) noexcept {
    // This copy outlives the body's, so that a throw is not taken for a dropped token.
    std::optional<Token<T>> token;
    try {
      detail::Closure<F>::at(context)(Token<T>(token.emplace(op)));
    } catch (...) {
      if (token) token->fail(std::current_exception());
      if (!token) oprun_op_fail(op, OPRUN_DOMAIN, OPRUN_E_NO_MEMORY, nullptr);
    }
  };
  return detail::create<T>(oprun_op_create_async, run, std::move(body));
}

// A promise. The token's operation() is what others need or wait for.
template <class T = void>
[[nodiscard]] Token<T> promise() {
  return Token<T>(Operation<T>(adopt, detail::created(oprun_op_create_promise())).raw());
}

// A plain body's cancel handler, for one scope. As with std::stop_callback, the destructor waits
// for a handler that has begun, so the handler may use the body's locals.
template <class F>
class OnCancel {
 public:
  OnCancel(const OperationHandle &op, F handler) : op_(op), handler_(std::move(handler)) {
    oprun_fn run = [](oprun_op *, void *self) noexcept {
      static_cast<OnCancel *>(self)->handler_();
    };
    check(oprun_op_on_cancel(op_.raw(), run, this));
  }
  OnCancel(const OnCancel &) = delete;
  OnCancel &operator=(const OnCancel &) = delete;
  ~OnCancel() { oprun_op_on_cancel(op_.raw(), nullptr, nullptr); }

 private:
  OperationHandle op_;
  F handler_;
};

// ---- Compounds and queues ----

inline constexpr std::uint32_t unlimited = OPRUN_UNLIMITED, serial = OPRUN_SERIAL;

enum class Policy : std::int32_t {
  run_all = OPRUN_RUN_ALL,
  stop_on_error = OPRUN_STOP_ON_ERROR,
  cancel_on_error = OPRUN_CANCEL_ON_ERROR,
  cancel_on_success = OPRUN_CANCEL_ON_SUCCESS
};

// T is for cancel_on_success, which takes the result of a child.
template <class T = void>
class Compound : public Operation<T> {
 public:
  explicit Compound(std::uint32_t width = unlimited, Policy policy = Policy::run_all)
      : Operation<T>(adopt, detail::created(oprun_compound_create(width, std::int32_t(policy)))) {}
  Compound(Ownership how, oprun_op *compound) noexcept : Operation<T>(how, compound) {}

  template <class U>
  Operation<U> add(Operation<U> child, const QueueHandle &on = {}) const {
    static_assert(std::is_void_v<T> || std::is_same_v<T, U>, "the child must give a T");
    check(oprun_compound_add(this->raw(), child.raw(), on.raw()));
    return child;
  }
  template <class F>
  void submit(F body) const {
    add(operation(std::move(body)));
  }
};

// Dropping the last handle lets its work finish, and does not wait for it.
class Queue : public QueueHandle {
 public:
  using QueueHandle::QueueHandle;
  Queue() : Queue(adopt, detail::created(oprun_queue_create(nullptr, unlimited))) {}
  explicit Queue(const std::string &name, std::uint32_t width = unlimited)
      : Queue(adopt, detail::created(oprun_queue_create(detail::c_string(name), width))) {}
  // Empty outside a callback.
  static Queue current() noexcept { return {retain, oprun_queue_current()}; }

  template <class T>
  Operation<T> add(Operation<T> op) const {
    check(oprun_queue_add(raw(), op.raw()));
    return op;
  }
  template <class T>
  Operation<T> add_barrier(Operation<T> op) const {
    check(oprun_queue_add_barrier(raw(), op.raw()));
    return op;
  }
  // Operations that share a name must share their T.
  template <class T>
  Operation<T> add_unique(const Operation<T> &op, std::int32_t policy = OPRUN_KEEP_EXISTING) const {
    return {adopt, detail::created(oprun_queue_add_unique(raw(), op.raw(), policy))};
  }
  template <class F>
  Operation<detail::Result<F>> spawn(F body, const std::vector<Operation<>> &needs = {}) const {
    auto op = operation(std::move(body));
    for (const Operation<> &dependency : needs) op.needs(dependency);
    return add(std::move(op));
  }
  // The cheapest way to add. There is no handle, so an error shows only in stats().
  template <class F>
  void submit(F body) const {
    detail::hand_over(std::move(body), [&](void *context) {
      return oprun_queue_submit(raw(), detail::run_plain<F>, nullptr, detail::destroy_context<F>,
                                context);
    });
  }
  // Empty if there is none.
  Operation<> find(const std::string &name) const {
    return {adopt, oprun_queue_find(raw(), detail::c_string(name))};
  }

  void set_width(std::uint32_t width) const { check(oprun_queue_set_width(raw(), width)); }
  void set_capacity(std::size_t limit) const { check(oprun_queue_set_capacity(raw(), limit)); }
  void set_rate(std::uint32_t starts, Duration interval, std::uint32_t burst = 1) const {
    check(oprun_queue_set_rate(raw(), starts, interval.ms, burst));
  }
  void suspend() const { check(oprun_queue_suspend(raw())); }
  void resume() const { check(oprun_queue_resume(raw())); }
  void cancel_all() const { check(oprun_queue_cancel_all(raw())); }
  void cancel_named(const std::string &name) const {
    check(oprun_queue_cancel_named(raw(), detail::c_string(name)));
  }
  void close() const { check(oprun_queue_close(raw())); }
  // These two give false when the time is up.
  bool wait(Duration timeout = forever) const {
    return detail::succeeded(oprun_queue_wait(raw(), timeout.ms), OPRUN_E_NOT_FINISHED);
  }
  bool wait_for_room(Duration timeout = forever) const {
    return detail::succeeded(oprun_queue_wait_for_room(raw(), timeout.ms), OPRUN_E_NOT_FINISHED);
  }

  std::size_t count() const noexcept { return oprun_queue_count(raw()); }
  std::string name() const { return detail::copy(oprun_queue_name(raw())); }
  oprun_stats stats() const {
    oprun_stats counts{};
    counts.size = sizeof counts;
    check(oprun_queue_stats(raw(), &counts));
    return counts;
  }
};

// The one owner of a loop queue; share it as a Queue. A loop cannot be released with work due, so
// the destructor, like std::jthread's, cancels what is left and runs it to its end.
class Loop : public Queue {
 public:
  explicit Loop(const std::string &name = "loop", std::uint32_t width = unlimited)
      : Queue(adopt, detail::created(oprun_loop_create(detail::c_string(name), width))) {}
  Loop(Loop &&) = default;
  ~Loop() {
    if (!*this) return;
    oprun_queue_close(raw());
    oprun_queue_cancel_all(raw());
    oprun_loop_adopt(raw());
    oprun_loop_run(raw(), forever.ms);
  }

  void adopt_thread() const { check(oprun_loop_adopt(raw())); }
  int fd() const noexcept { return oprun_loop_fd(raw()); }
  void drain(Duration budget = forever) const { check(oprun_loop_drain(raw(), budget.ms)); }
  // False when the time is up.
  bool run(Duration timeout = forever) const {
    return detail::succeeded(oprun_loop_run(raw(), timeout.ms), OPRUN_E_NOT_FINISHED);
  }
};

}  // namespace oprun

#endif
