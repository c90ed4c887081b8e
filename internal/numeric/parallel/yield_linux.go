package parallel

import "syscall"

// yieldCore lets the system run another thread, which matters where there are more threads than cores.
func yieldCore() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }
