// oprun from Go: go run tour.go
package main

/*
#cgo pkg-config: oprun
#include <oprun.h>

extern void runBody(oprun_op *, uintptr_t);
extern void runCompletion(oprun_error *, uintptr_t);

// C may not keep a Go pointer, so each context is a cgo.Handle, which is a number.
static inline void body(oprun_op *op, void *context) { runBody(op, (uintptr_t)context); }
static inline void completion(oprun_op *op, oprun_error *error, void *context) {
  runCompletion(error, (uintptr_t)context);
}
static inline oprun_op *create_async(uintptr_t context) {
  return oprun_op_create_async(body, (void *)context);
}
static inline oprun_code on_cancel(oprun_op *op, uintptr_t context) {
  return oprun_op_on_cancel(op, body, (void *)context);
}
static inline oprun_code on_complete(oprun_op *op, uintptr_t context) {
  return oprun_op_on_complete(op, NULL, completion, (void *)context);
}
static inline oprun_code fail_http(oprun_op *op, int64_t status) {
  return oprun_op_fail(op, "http", status, NULL);
}
*/
import "C"

import (
	"fmt"
	"runtime/cgo"
)

// cgo hides pointers to incomplete C types from the collector, so handles need no wrapping.
type operation = *C.oprun_op
type failure = *C.oprun_error

//export runBody
func runBody(op operation, context C.uintptr_t) {
	cgo.Handle(context).Value().(func(operation))(op)
}

//export runCompletion
func runCompletion(err failure, context C.uintptr_t) {
	defer cgo.Handle(context).Delete()
	cgo.Handle(context).Value().(func(failure))(err)
}

func check(code C.oprun_code) {
	if code != C.OPRUN_OK {
		panic(C.GoString(C.oprun_code_name(code)))
	}
}

func onComplete(op operation, completion func(failure)) {
	check(C.on_complete(op, C.uintptr_t(cgo.NewHandle(completion))))
}

// A body or a cancel handler may never run, so a completion lets go of it.
func async(body func(operation)) operation {
	context := cgo.NewHandle(body)
	op := C.create_async(C.uintptr_t(context))
	onComplete(op, func(failure) { context.Delete() })
	return op
}

func onCancel(op operation, handler func(operation)) {
	context := cgo.NewHandle(handler)
	onComplete(op, func(failure) { context.Delete() })
	check(C.on_cancel(op, C.uintptr_t(context)))
}

func report(label string) func(failure) {
	return func(err failure) {
		for ; err != nil; err = C.oprun_error_underlying(err, 0) {
			domain := C.GoString(C.oprun_error_domain(err))
			fmt.Printf("%s: %s %d\n", label, domain, C.oprun_error_code(err))
		}
	}
}

func main() {
	queue := C.oprun_queue_create(nil, C.OPRUN_SERIAL)
	defer C.oprun_queue_release(queue)

	// An async body returns at once, and a goroutine finishes the operation.
	download := async(func(op operation) {
		go func() { check(C.fail_http(op, 404)) }()
	})
	defer C.oprun_op_release(download)
	batch := C.oprun_compound_create(2, C.OPRUN_RUN_ALL)
	defer C.oprun_op_release(batch)
	check(C.oprun_compound_add(batch, download, nil))
	onComplete(batch, report("batch"))
	check(C.oprun_queue_add(queue, batch))

	// This one goes on until it is cancelled.
	started := make(chan struct{})
	watcher := async(func(op operation) {
		onCancel(op, func(op operation) { check(C.oprun_op_finish(op, nil)) })
		close(started)
	})
	defer C.oprun_op_release(watcher)
	onComplete(watcher, report("watcher"))
	check(C.oprun_queue_add(queue, watcher))
	<-started
	check(C.oprun_op_cancel(watcher))

	check(C.oprun_queue_wait(queue, C.OPRUN_FOREVER))
}
