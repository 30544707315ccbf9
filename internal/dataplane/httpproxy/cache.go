package httpproxy

func (f facts) appendCacheID(dst []byte) []byte     { return dst }
func (f facts) appendCacheStatus(dst []byte) []byte { return append(dst, "disabled"...) }
