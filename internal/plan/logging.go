package plan

// Logging says which of a service's requests or connections are logged, and with what.
type Logging struct {
	// Rate is the share of them, from 0 to 1.
	Rate float64
	// Optional has Google's names of the optional fields that are wanted, such as "tls.cipher".
	Optional                        []string
	RequestHeaders, ResponseHeaders []string
}

// LogSource is how a frontend's entries name it.
type LogSource struct {
	Project string
	// Name is that of the log, and Type that of the monitored resource.
	Name, Type string
	Labels     map[string]string
	// Scoped has entries name the endpoint's group, and give a proxyStatus.
	Scoped bool
	// Rate is the share that is logged of the requests which reach no service.
	Rate float64
}

// Tracing is where a node sends the spans of HTTP requests.
type Tracing struct {
	Endpoint      string // the URL for OTLP over HTTP
	Authorization Secret
	TrustedCA     string // PEM
	// Rate is the share of requests that are traced, from 0 to 1.
	Rate float64
	// FollowCallers lets a request's own traceparent decide instead.
	FollowCallers bool
}

// HandshakeFields are the optional fields that a handshake fills, and their variables.
var HandshakeFields = map[string]string{
	"tls.protocol": "tls_version", "tls.cipher": "tls_cipher_suite",
	"mtls.clientCertPresent": "client_cert_present", "mtls.clientCertChainVerified": "client_cert_chain_verified",
	"mtls.clientCertError": "client_cert_error", "mtls.clientCertSha256Fingerprint": "client_cert_sha256_fingerprint",
	"mtls.clientCertSerialNumber": "client_cert_serial_number", "mtls.clientCertSpiffeId": "client_cert_spiffe_id",
	"mtls.clientCertValidStartTime": "client_cert_valid_not_before", "mtls.clientCertValidEndTime": "client_cert_valid_not_after",
	"mtls.clientCertUriSans": "client_cert_uri_sans", "mtls.clientCertDnsnameSans": "client_cert_dnsname_sans",
	"mtls.clientCertIssuerDn": "client_cert_issuer_dn", "mtls.clientCertSubjectDn": "client_cert_subject_dn",
}

// LoadReportField is the optional field of the endpoint's latest load report.
const LoadReportField = "orca_load_report"

// FlowFields are the optional fields of passthrough's entries.
var FlowFields = []string{"serverInstance"}
