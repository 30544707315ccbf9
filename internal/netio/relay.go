package netio

// bulkSize is the least that one read must bring for the next to be spliced.
// Less is cheaper to copy, since a short splice doesn't prove a socket empty.
const bulkSize = 16 << 10

// Relay carries one direction of a stream that nobody reads. Where it can, it
// moves bulk data through a pipe, inside the kernel. It holds neither a pipe nor
// a buffer while it waits for data. Its calls have no deadline: Interrupt or
// Break ends them.
type Relay struct {
	From *Reader
	To   Conn

	bulk  bool
	piped piped // between a Receive that spliced and its Send
}

// splicer is a Conn that can receive into a pipe.
type splicer interface {
	// fill waits for data. With neither a result nor an error, the caller must use Receive.
	fill(to Conn) (piped, error)
}

// piped is data in a pipe.
type piped interface {
	size() int
	// sendTo sends it all, and gives the pipe back even on failure.
	sendTo(Conn) error
}

// Receive waits for data, which a Send must then pass on. At the end of the
// stream the error is io.EOF.
func (r *Relay) Receive() (err error) {
	if from, ok := bare(r.From.Conn).(splicer); ok && r.bulk {
		r.From.Release()
		if r.piped, err = from.fill(bare(r.To)); err != nil {
			return err
		} else if r.piped != nil {
			r.bulk = r.piped.size() >= bulkSize
			return nil
		}
	}
	data, err := r.From.Peek(Never)
	r.bulk = len(data) >= bulkSize
	return err
}

// Size returns how many bytes Receive got.
func (r *Relay) Size() int {
	if r.piped != nil {
		return r.piped.size()
	}
	return len(r.From.Buffered())
}

// Send passes on what Receive got.
func (r *Relay) Send() error {
	if piped := r.piped; piped != nil {
		r.piped = nil
		return piped.sendTo(bare(r.To))
	}
	data := r.From.Buffered()
	r.From.Consume(len(data))
	return r.To.Send(data, Never)
}
