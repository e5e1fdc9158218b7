// Package buckets lets a worker's store be an s3:// or gs:// URL. Import it for that effect:
//
//	import _ "github.com/plait-run/plait/worker/buckets"
//
// It is apart from package worker because it links Amazon's and Google's SDKs.
package buckets

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// pageSize is the most keys that either service lists at a time.
const pageSize = 1000

var errNoBucket = errors.New("the bucket does not exist; create it, or correct its name in the URL")

// checkParameters refuses one that is not known by its name alone, as its value may be a secret.
func checkParameters(u *url.URL, known ...string) error {
	for name := range u.Query() {
		if !slices.Contains(known, name) {
			takes := "none"
			if known != nil {
				takes = "only " + strings.Join(known, ", ")
			}
			return fmt.Errorf("its URL has the parameter %.40q, and takes %s; a prefix goes in the path, and credentials in the environment", name, takes)
		}
	}
	return nil
}

// unanswered explains an error that is not the service's answer.
func unanswered(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("a request got no answer (%w); check its address and the network", request.Err)
	}
	return fmt.Errorf("%w; check its address and the credentials", err)
}
