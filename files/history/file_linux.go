package history

import (
	"os"
	"strconv"
	"syscall"
	"time"
)

// clone is never needed here: a copy shares the blocks by itself, where the file system can.
func clone(*os.File, string) bool { return false }

func setModified(file *os.File, when time.Time) error {
	return os.Chtimes("/proc/self/fd/"+strconv.Itoa(int(file.Fd())), time.Time{}, when)
}

func changeTimeOf(stat *syscall.Stat_t) time.Time { return time.Unix(stat.Ctim.Unix()) }
