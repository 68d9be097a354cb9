package locks

// F_OFD_SETLK and F_OFD_GETLK of xnu's bsd/sys/fcntl.h, which x/sys lacks.
const (
	setOFDLock = 90
	getOFDLock = 92
)
