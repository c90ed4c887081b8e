package expr

import "sync"

// A Holder is the part of a kernel.Kernel that holds its tree. The kernel embeds it, so that the
// packages of this module reach the tree through [Of] and [With], and other programs cannot.
type Holder struct {
	root  Node
	float func() *Float
}

func (h *Holder) holder() *Holder { return h }

// A Kernel is a *kernel.Kernel.
type Kernel interface{ holder() *Holder }

// Of returns the tree of a kernel, with its named kernels expanded. An omitted width is 1 there.
func Of(k Kernel) Node { return k.holder().root }

// FloatOf returns the tree of a kernel, compiled once.
func FloatOf(k Kernel) *Float { return k.holder().float() }

// With returns a kernel like k that has another tree.
func With[K any, P interface {
	*K
	Kernel
}](k P, root Node) P {
	out := P(new(*k))
	*out.holder() = Holder{root, sync.OnceValue(func() *Float { return NewFloat(root) })}
	return out
}
