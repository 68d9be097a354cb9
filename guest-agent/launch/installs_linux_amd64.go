package launch

import "golang.org/x/sys/unix"

// illegalInstruction is ud2.
const illegalInstruction = "\x0f\x0b"

// callExecve goes back to the system call that ends at next, and makes it an execve.
func callExecve(r *unix.PtraceRegs, next, path, argv, envp uint64) {
	r.Orig_rax = ^uint64(0) // or the kernel would restart the interrupted call
	r.Rip, r.Rax, r.Rdi, r.Rsi, r.Rdx = next-2, unix.SYS_EXECVE, path, argv, envp
}
