package sqlite

import (
	"fmt"
	"os"
	"strings"
)

// ExplainJournal rewords the error of a reader that cannot roll back what a killed writer left in a file.
// SQLite calls that an attempt to write.
func ExplainJournal(path string, err error) error {
	_, noJournal := os.Stat(path + "-journal")
	if err == nil || noJournal != nil ||
		!strings.Contains(err.Error(), "readonly") && !strings.Contains(err.Error(), "unable to open") {
		return err
	}
	return fmt.Errorf("a program was killed halfway through a change, and left %s-journal. The file is whole again "+
		"once its owner opens it with gpusql; or copy both files to a folder of your own, and read the copy", path)
}
