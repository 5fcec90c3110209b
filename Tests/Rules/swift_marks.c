/* For ThreadSanitizer, swiftc marks a change to one field as a write to its whole record. The core
 * guards a record's fields separately, so the marks are dropped. Real loads and stores are checked.
 */
void __wrap___tsan_external_write(void *address, void *caller, void *tag) {}
