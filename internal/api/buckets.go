package api

// BucketStatus is whether the node could read a backend bucket when it was asked.
type BucketStatus struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Readable bool   `json:"readable"`
	Problem  string `json:"problem,omitempty"`
	// Location is a directory or a URL. Only those who may read the Settings get it.
	Location string `json:"location,omitempty"`
}
