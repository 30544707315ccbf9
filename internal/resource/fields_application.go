package resource

func applicationFields() *fieldTable {
	return operatorTable(honour("description"), honour("backendServices").require().to(BackendService, TargetPool, GDCService))
}
