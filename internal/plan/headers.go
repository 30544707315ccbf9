package plan

// HeaderEdits is one layer of changes, each list in the order of applying.
// Many actions may share one.
type HeaderEdits struct {
	Request, Response []HeaderEdit
}

// HeaderEdit changes a field that is neither framing nor hop-by-hop. A
// request's Host is only ever replaced.
type HeaderEdit struct {
	Op    HeaderOp
	Name  string
	Value []ValuePart
	// OmitEmpty adds no line if the value comes out empty.
	OmitEmpty bool
}

// HeaderOp is what an edit does.
type HeaderOp uint8

// The things that an edit can do.
const (
	RemoveHeader HeaderOp = iota
	ReplaceHeader
	AppendHeader
)

// ValuePart is a piece of a field's value.
type ValuePart struct {
	Variable Variable
	Text     string
}

// Variable is something that only a request can tell.
type Variable uint8

// The variables.
const (
	// Literal is no variable, but the part's Text.
	Literal Variable = iota
	ClientAddress
	ClientPort
	ClientProtocol
	ClientEncrypted
	ClientRoundTrip // in milliseconds
	ServerAddress
	ServerPort
	RequestOrigin
	RequestHostname // as the client gave it, in lower case, without a port or a final dot
	TraceID
	DeviceType
	BrowserFamily
	// OfHandshake is the fact about the client's TLS that the part's Text names.
	OfHandshake
	CacheID
	CacheStatus
	// These say where the client is.
	ClientRegion
	ClientSubdivision
	ClientCity
	ClientCoordinates
	ClientASN
)

// IsOfPlace reports whether the variable comes from the data on where addresses are.
func (v Variable) IsOfPlace() bool { return ClientRegion <= v && v <= ClientASN }
