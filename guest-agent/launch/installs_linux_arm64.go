package launch

import "golang.org/x/sys/unix"

// illegalInstruction is udf #0.
const illegalInstruction = "\x00\x00\x00\x00"

// callExecve goes back to the system call that ends at next, and makes it an execve.
func callExecve(r *unix.PtraceRegs, next, path, argv, envp uint64) {
	r.Pc, r.Regs[8], r.Regs[0], r.Regs[1], r.Regs[2] = next-4, unix.SYS_EXECVE, path, argv, envp
}
