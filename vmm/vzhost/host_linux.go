package vzhost

func thisHost() host { return host{} }
