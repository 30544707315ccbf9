package door

// Observer tells what a node has carried.
type Observer interface{}
