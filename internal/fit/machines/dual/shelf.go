package dual

import (
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

const pageValues = 2 << 20

// A shelf holds some of a cache's values: those within one class, or those between the classes of one run.
type shelf struct {
	mutex  sync.Mutex
	slots  map[int32]map[int]int32 // for each class of columns, the rows in the order in which they were first asked for
	strips map[int32]*shelvedStrip
	pages  [][]float32
	room   []float32 // the rest of the last page
}

type shelvedStrip struct {
	mutex sync.Mutex
	rows  [][]float32 // by their slots
}

func (s *shelvedStrip) row(slot int32) []float32 {
	if int(slot) >= len(s.rows) {
		return nil
	}
	return s.rows[slot]
}

func (s *shelvedStrip) put(slot int32, values []float32) {
	for len(s.rows) <= int(slot) {
		s.rows = append(s.rows, nil)
	}
	s.rows[slot] = values
}

// slotsOf returns the slot of each listed row in the strips of a class.
func (s *shelf) slotsOf(class int32, rows, listed []int) []int32 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.slots == nil {
		s.slots, s.strips = map[int32]map[int]int32{}, map[int32]*shelvedStrip{}
	}
	if s.slots[class] == nil {
		s.slots[class] = map[int]int32{}
	}
	known, slots := s.slots[class], make([]int32, len(listed))
	for k, j := range listed {
		slot, ok := known[rows[j]]
		if !ok {
			slot = int32(len(known))
			known[rows[j]] = slot
		}
		slots[k] = slot
	}
	return slots
}

func (s *shelf) strip(strip int32) *shelvedStrip {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.strips[strip] == nil {
		s.strips[strip] = new(shelvedStrip)
	}
	return s.strips[strip]
}

// allocate returns room for up to so many rows of a width.
func (s *shelf) allocate(pool *pagePool, rows, width int) []float32 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.room) < width {
		if s.room = pool.take(); s.room != nil {
			s.pages = append(s.pages, s.room)
		}
	}
	room := s.room[:min(rows, len(s.room)/width)*width]
	s.room = s.room[len(room):]
	return room
}

// A pagePool passes memory from finished shelves to the others.
type pagePool struct {
	allowance *semaphore.Weighted
	values    int // in a page

	mutex sync.Mutex
	idle  [][]float32
}

// take returns nil if the allowance is used up.
func (p *pagePool) take() (page []float32) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		page, p.idle = p.idle[last], p.idle[:last]
	} else if p.allowance.TryAcquire(int64(p.values) * 9 / 2) { // with the slots
		page = simd.Make[float32](p.values)
	}
	return page
}

// release empties a shelf that nothing reads any more, and takes back its pages.
func (p *pagePool) release(s *shelf) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.idle, *s = append(p.idle, s.pages...), shelf{}
}
