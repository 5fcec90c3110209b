// oprun from Rust: rustc --edition 2021 tour.rs
use std::ffi::{c_void, CStr};
use std::os::raw::c_char;
use std::ptr::null_mut;
use std::sync::mpsc::{sync_channel, SyncSender};
use std::thread;

// Handles are numbers of a pointer's size, and any thread may use them.
#[repr(transparent)]
#[derive(Clone, Copy)]
struct Op(usize);
#[repr(transparent)]
#[derive(Clone, Copy)]
struct Queue(usize);
#[repr(transparent)]
#[derive(Clone, Copy)]
struct Error(usize);

type Body = unsafe extern "C" fn(Op, *mut c_void);
type Completion = unsafe extern "C" fn(Op, Error, *mut c_void);

const OWN_QUEUE: Queue = Queue(0);
const SUCCESS: Error = Error(0);
const RUN_ALL: i32 = -1;
const FOREVER: i64 = -1;

#[link(name = "oprun")]
extern "C" {
    fn oprun_queue_create(name: *const c_char, width: u32) -> Queue;
    fn oprun_queue_add(queue: Queue, op: Op) -> i32;
    fn oprun_queue_wait(queue: Queue, timeout_ms: i64) -> i32;
    fn oprun_queue_release(queue: Queue) -> i32;
    fn oprun_compound_create(width: u32, policy: i32) -> Op;
    fn oprun_compound_add(compound: Op, child: Op, on: Queue) -> i32;
    fn oprun_op_create_async(body: Body, context: *mut c_void) -> Op;
    fn oprun_op_on_complete(op: Op, on: Queue, completion: Completion, context: *mut c_void)
        -> i32;
    fn oprun_op_on_cancel(op: Op, handler: Body, context: *mut c_void) -> i32;
    fn oprun_op_finish(op: Op, error: Error) -> i32;
    fn oprun_op_fail(op: Op, domain: *const c_char, code: i64, message: *const c_char) -> i32;
    fn oprun_op_cancel(op: Op) -> i32;
    fn oprun_op_release(op: Op) -> i32;
    fn oprun_error_domain(error: Error) -> *const c_char;
    fn oprun_error_code(error: Error) -> i64;
    fn oprun_error_underlying(error: Error, index: usize) -> Error;
}

fn check(code: i32) {
    assert_eq!(code, 0, "oprun refused a call");
}

// An async body returns at once, and another thread finishes the operation.
unsafe extern "C" fn download(op: Op, _: *mut c_void) {
    thread::spawn(move || {
        let (domain, message) = (b"http\0".as_ptr(), b"not found\0".as_ptr());
        check(oprun_op_fail(op, domain.cast(), 404, message.cast()));
    });
}

// This one goes on until it is cancelled.
unsafe extern "C" fn watch(op: Op, started: *mut c_void) {
    check(oprun_op_on_cancel(op, stop_watching, null_mut()));
    let started = &*started.cast::<SyncSender<()>>();
    started.send(()).expect("main waits for this");
}

unsafe extern "C" fn stop_watching(op: Op, _: *mut c_void) {
    check(oprun_op_finish(op, SUCCESS));
}

// A completion runs exactly once, so it can take back the box that is its context.
unsafe extern "C" fn report(_: Op, mut error: Error, context: *mut c_void) {
    let label = Box::from_raw(context.cast::<String>());
    while error.0 != SUCCESS.0 {
        let domain = CStr::from_ptr(oprun_error_domain(error)).to_string_lossy();
        println!("{label}: {domain} {}", oprun_error_code(error));
        error = oprun_error_underlying(error, 0);
    }
}

unsafe fn add_reporting(queue: Queue, op: Op, label: &str) {
    let context = Box::into_raw(Box::new(label.to_owned()));
    check(oprun_op_on_complete(op, OWN_QUEUE, report, context.cast()));
    check(oprun_queue_add(queue, op));
}

fn main() {
    let (mut started, has_started) = sync_channel::<()>(1);
    unsafe {
        let queue = oprun_queue_create(b"tour\0".as_ptr().cast(), 1);

        let batch = oprun_compound_create(2, RUN_ALL);
        let child = oprun_op_create_async(download, null_mut());
        check(oprun_compound_add(batch, child, OWN_QUEUE));
        add_reporting(queue, batch, "batch");

        let watcher = oprun_op_create_async(watch, (&mut started as *mut SyncSender<()>).cast());
        add_reporting(queue, watcher, "watcher");
        has_started.recv().expect("the watcher starts");
        check(oprun_op_cancel(watcher));

        check(oprun_queue_wait(queue, FOREVER));
        for op in [child, batch, watcher] {
            check(oprun_op_release(op));
        }
        check(oprun_queue_release(queue));
    }
}
