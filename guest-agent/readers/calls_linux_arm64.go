package readers

import "golang.org/x/sys/unix"

var (
	polls   = []int{unix.SYS_PPOLL}
	selects = []int{unix.SYS_PSELECT6}
)
