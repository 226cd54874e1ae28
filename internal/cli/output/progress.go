package output

import (
	"io"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	barWidth       = 30
	redrawInterval = 100 * time.Millisecond
)

// A Progress is a reader that shows on a terminal how far it has been read.
type Progress struct {
	live  *Live
	from  io.Reader
	total int64

	mu    sync.Mutex // an HTTP transport may read on after its reply
	done  int64
	drawn time.Time
	ended bool
}

// NewProgress wraps a reader of about total bytes, or of an unknown number if that is 0.
func NewProgress(p *Printer, from io.Reader, total int64) *Progress {
	return &Progress{live: p.Live(), from: from, total: total, ended: !p.Terminal}
}

func (p *Progress) Read(b []byte) (int, error) {
	n, err := p.from.Read(b)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done += int64(n); !p.ended && time.Since(p.drawn) >= redrawInterval {
		p.drawn = time.Now()
		p.live.Show(p.draw)
	}
	return n, err
}

func (p *Progress) draw(to *Printer) {
	size := humanize.IBytes(uint64(p.done))
	if p.total <= 0 {
		to.Linef("%s", size)
		return
	}
	percent := int(min(100*p.done/p.total, 100))
	to.Linef("[%-*s] %3d%% %s", barWidth, strings.Repeat("=", barWidth*percent/100), percent, size)
}

// End draws the bar a last time.
func (p *Progress) End() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.ended {
		p.ended = true
		p.live.Finish(p.draw)
	}
}
