package vzhost

// Linux wants a namespace in the name.
const backupAttribute = "user.com_apple_backup_excludeItem"

func thisHost() host { return host{} }
