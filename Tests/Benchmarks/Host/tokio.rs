#![no_main]
use std::os::raw::{c_char, c_int};
use std::sync::LazyLock;
use tokio::runtime::Runtime;

// host.h
unsafe extern "C" {
    fn host_main(argc: c_int, argv: *mut *mut c_char, submit: extern "C" fn(usize)) -> c_int;
    safe fn host_body(i: usize);
}

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

extern "C" fn submit(i: usize) {
    RUNTIME.spawn(async move { host_body(i) });
}

#[no_mangle]
unsafe extern "C" fn main(argc: c_int, argv: *mut *mut c_char) -> c_int {
    host_main(argc, argv, submit)
}
