package protect

// FinderFile is what the Finder leaves in a folder that a Mac's user has only looked at.
const FinderFile = ".DS_Store"
