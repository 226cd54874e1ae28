package variables_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/keyring"
	"github.com/muster/muster/internal/model"
	"github.com/muster/muster/internal/store"
	"github.com/muster/muster/internal/table"
	"github.com/muster/muster/internal/variables"
)

func TestKeysComeAndGoOnSchedule(t *testing.T) {
	inRegion(t, func(t *testing.T, r *region) {
		r.put(store.PutVariable{Key: at("a")}, "1")
		pass(15*day - time.Second)
		r.expectKeys(model.KeyActive)
		pass(time.Second)
		r.expectKeys(model.KeyActive, model.KeyPrepublished)
		r.elect()
		pass(15*day - time.Second)
		r.expectKeys(model.KeyActive, model.KeyPrepublished)
		pass(time.Second)
		r.expectKeys(model.KeyInactive, model.KeyActive)

		pass(day)
		r.expect("a", "1")
		r.put(store.PutVariable{Key: at("a")}, "2")
		pass(time.Hour)
		r.expectKeys(model.KeyActive)
	})
}

func TestKeyStaysWhileAnAllocationMayHoldItsSignature(t *testing.T) {
	inRegion(t, func(t *testing.T, r *region) {
		job := &model.JobVersion{}
		setAlloc := func(id model.ID, status model.ClientStatus) {
			r.Update(func(tx *table.Tx) {
				tx.Index++
				store.Allocs.Put(tx, &model.Alloc{ID: id, Job: job, Status: status})
			})
		}
		old, young := model.NewID(), model.NewID()
		first := store.RootKeyIn(r.Snapshot(), model.KeyActive)
		setAlloc(old, model.AllocRunning)
		r.rotate(keyring.Rotation{})
		setAlloc(young, model.AllocRunning)
		pass(day)
		r.expectKeys(model.KeyInactive, model.KeyActive)
		if _, err := r.Write(t.Context(), &store.RemoveRootKey{ID: first.ID}); !errors.Is(err, model.ErrConflict) {
			t.Fatalf("removing the key gave %v", err)
		}
		setAlloc(old, model.AllocComplete)
		pass(time.Hour)
		r.expectKeys(model.KeyActive)
	})
}

func TestFullRotationSurvivesAnElection(t *testing.T) {
	inRegion(t, func(t *testing.T, r *region) {
		bulk := strings.Repeat("x", 60<<10)
		for i := range 20 {
			r.put(store.PutVariable{Key: at(fmt.Sprint(i))}, fmt.Sprint(i, bulk))
		}
		batches := 0
		r.before = func(command store.Command) error {
			if _, ok := command.(*store.RekeyVariables); !ok {
				return nil
			}
			if batches++; batches > 1 {
				return errors.New("leadership lost")
			}
			// This write is newer than what the batch holds.
			return variables.Put(t.Context(), r.keys, r, &store.PutVariable{Key: at("0")}, model.VariableItems{"k": "newer"})
		}
		key := r.rotate(keyring.Rotation{Full: true})
		r.expectKeys(model.KeyRekeying, model.KeyActive)
		if moved := len(store.VariablesByRootKey.List(r.Snapshot(), key.ID)); moved < 2 || moved == 20 {
			t.Fatalf("%d variables moved before the election", moved)
		}

		r.elect()
		r.expectKeys(model.KeyInactive, model.KeyActive)
		pass(2 * time.Hour)
		r.expectKeys(model.KeyActive)
		r.expect("0", "newer")
		for i := 1; i < 20; i++ {
			r.expect(fmt.Sprint(i), fmt.Sprint(i, bulk))
		}
	})
}

func TestWriteThatARotationOvertakesUsesTheNewKey(t *testing.T) {
	inRegion(t, func(t *testing.T, r *region) {
		var key *model.RootKey
		r.before = func(command store.Command) (err error) {
			if _, ok := command.(*store.PutVariable); ok && key == nil {
				key, err = r.keys.Rotate(t.Context(), r, keyring.Rotation{Full: true})
			}
			return err
		}
		if written := r.put(store.PutVariable{Key: at("a")}, "1").Variable; written.KeyID != key.ID {
			t.Fatalf("it was encrypted with %s, not the active key %s", written.KeyID, key.ID)
		}
	})
}

func TestRotatingNowDropsTheKeysThatWait(t *testing.T) {
	inRegion(t, func(_ *testing.T, r *region) {
		r.rotate(keyring.Rotation{PublishTime: model.Now().Add(day)})
		r.rotate(keyring.Rotation{PublishTime: model.Now().Add(time.Minute)})
		pass(time.Minute)
		r.expectKeys(model.KeyInactive, model.KeyPrepublished, model.KeyActive)
		r.rotate(keyring.Rotation{})
		r.expectKeys(model.KeyInactive, model.KeyInactive, model.KeyActive)
	})
}

func TestCiphertextIsBoundToItsPlace(t *testing.T) {
	inRegion(t, func(t *testing.T, r *region) {
		v := r.put(store.PutVariable{Key: at("a")}, "1").Variable
		r.do(&store.PutNamespaces{Namespaces: []model.Namespace{{Name: "other"}}})
		for _, elsewhere := range []model.VariableKey{at("b"), {Namespace: "other", Path: "a"}} {
			r.do(&store.PutVariable{Key: elsewhere, KeyID: v.KeyID, Ciphertext: v.Ciphertext})
			if items, err := r.read(elsewhere); err == nil {
				t.Errorf("at %v it decrypted to %v", elsewhere, items)
			}
		}
	})
}
