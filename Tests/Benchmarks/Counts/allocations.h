#pragma once
#include <stdatomic.h>

// How many times the process has called an allocating function of libc's.
extern atomic_long allocations;
