package vzhost

import (
	"io"
	"os"
	"regexp"

	"github.com/fend-dev/fend/vmm"
)

// panicEnd is the last line that a kernel prints when it panics and halts. A command cannot
// forge it, since only the agent and the kernel hold the console.
var panicEnd = regexp.MustCompile(`---\[ end (Kernel panic - not syncing: [^\r\n]*) \]---`)

// A console receives the guest's output, which has no limit, and keeps only its tail.
type console struct {
	tail   vmm.Tail
	reader *os.File
}

// watch reads until every writer has closed, and reports a kernel panic.
func (c *console) watch(panicked func(message string)) {
	buf := make([]byte, 32<<10)
	for output := io.TeeReader(c.reader, &c.tail); ; {
		if _, err := output.Read(buf); err != nil {
			return
		}
		if match := panicEnd.FindStringSubmatch(c.tail.String()); match != nil {
			panicked(match[1])
		}
	}
}
