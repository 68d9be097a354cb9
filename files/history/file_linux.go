package history

import (
	"os"
	"syscall"
	"time"
)

// clone is never needed here: a copy shares the blocks by itself, where the file system can.
func clone(*os.File, string) bool { return false }

func changeTimeOf(stat *syscall.Stat_t) time.Time { return time.Unix(stat.Ctim.Unix()) }
