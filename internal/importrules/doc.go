// Package importrules holds only tests, of the repository as a whole: which
// packages may import which, and that the links in the documents resolve.
package importrules
