package pages

import "syscall"

// adviseHuge only makes memory faster, so a system that declines is no fault.
func adviseHuge(whole []byte) { _ = syscall.Madvise(whole, syscall.MADV_HUGEPAGE) }
