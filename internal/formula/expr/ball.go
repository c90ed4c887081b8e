package expr

import "github.com/mercer-kernels/mercer/internal/numeric/ball"

// A BallPoint holds the variables of a formula. One that the formula does not use may be left zero.
type BallPoint struct {
	T, R, S, Theta ball.Ball
	Leaves         map[Node]ball.Ball // the variables that are not plain; one that is absent is indeterminate
}

// A BallProgram evaluates a tree with a rigorous error bound. It is safe for concurrent use.
type BallProgram struct {
	prec  ball.Prec
	steps []BallStep
}

// A BallStep is one distinct node of a compiled tree.
type BallStep struct {
	Node   Node
	Op     Op
	A, B   int         // the steps that hold the operands
	Varies bool        // whether the node depends on the point
	Value  ball.Ball   // the value of a node that does not vary
	Dim    int         // the dimension of a Gegenbauer node
	Series []ball.Ball // its coefficients
}

// CompileBall prepares a tree for evaluation at the given precision, computing its constants once.
// A parameter with no value is indeterminate.
func CompileBall(root Node, prec ball.Prec) *BallProgram {
	p := &BallProgram{prec: prec}
	Fold(root, func(n Node, a, b int) int {
		step := BallStep{Node: n, Op: n.Op(), A: a, B: b, Varies: n.Varies()}
		if step.Op == Gegenbauer {
			dim, coefficients := n.Series()
			step.Dim = dim
			for _, c := range coefficients {
				step.Series = append(step.Series, prec.Rat(c))
			}
		}
		switch {
		case step.Varies:
		case step.Op == Const:
			step.Value = prec.Rat(n.Rat())
		case step.Op == Pi:
			step.Value = prec.Pi()
		case step.Op == Param:
			step.Value = ball.Indeterminate()
		default:
			step.Value = step.Apply(prec, p.steps[a].Value, p.steps[b].Value)
		}
		p.steps = append(p.steps, step)
		return len(p.steps) - 1
	})
	return p
}

// ConstantBall encloses a tree that does not vary. Any other tree is indeterminate.
func ConstantBall(root Node, prec ball.Prec) ball.Ball {
	if root.Varies() {
		return ball.Indeterminate()
	}
	return CompileBall(root, prec).Eval(BallPoint{})
}

// Steps returns the program, for evaluators over other kinds of number. The root comes last.
// The caller must not change it.
func (p *BallProgram) Steps() []BallStep { return p.steps }

// Eval encloses the values of the tree on the given balls.
// The result is indeterminate where the formula may divide by zero, even at a removable 0/0.
func (p *BallProgram) Eval(at BallPoint) ball.Ball {
	values := make([]ball.Ball, len(p.steps))
	variables := [...]ball.Ball{T: at.T, R: at.R, S: at.S, Theta: at.Theta}
	for i := range p.steps {
		switch step := &p.steps[i]; {
		case !step.Varies:
			values[i] = step.Value
		case step.Op.Arity() == 0 && step.Node.IsPlain():
			values[i] = variables[step.Op]
		case step.Op.Arity() == 0:
			value, ok := at.Leaves[step.Node]
			if !ok {
				value = ball.Indeterminate()
			}
			values[i] = value
		case step.Op == Mul && step.A == step.B:
			values[i] = p.prec.PowInt(values[step.A], 2)
		default:
			values[i] = step.Apply(p.prec, values[step.A], values[step.B])
		}
	}
	return values[len(values)-1]
}

// Apply returns the step's operator on its operands. A unary operator ignores b.
func (s *BallStep) Apply(p ball.Prec, a, b ball.Ball) ball.Ball {
	switch {
	case s.Op == Gegenbauer:
		return p.Dot(s.Series, p.Gegenbauer(s.Dim, len(s.Series)-1, a))
	case s.Op.Arity() == 1:
		return unaryBall[s.Op](p, a)
	}
	return binaryBall[s.Op](p, a, b)
}

var unaryBall = [...]func(ball.Prec, ball.Ball) ball.Ball{
	Neg:  func(_ ball.Prec, a ball.Ball) ball.Ball { return a.Neg() },
	Abs:  func(_ ball.Prec, a ball.Ball) ball.Ball { return a.Abs() },
	Sign: func(_ ball.Prec, a ball.Ball) ball.Ball { return a.Signum() },
	Exp:  ball.Prec.Exp,
	Log:  ball.Prec.Log,
	Sqrt: ball.Prec.Sqrt,
	Tanh: ball.Prec.Tanh,
	Sinh: ball.Prec.Sinh,
	Cosh: ball.Prec.Cosh,
	Sin:  ball.Prec.Sin,
	Cos:  ball.Prec.Cos,
	Asin: ball.Prec.Asin,
	Acos: ball.Prec.Acos,
	Atan: ball.Prec.Atan,
	Erf:  ball.Prec.Erf,
}

var binaryBall = [...]func(ball.Prec, ball.Ball, ball.Ball) ball.Ball{
	Add:    ball.Prec.Add,
	Sub:    ball.Prec.Sub,
	Mul:    ball.Prec.Mul,
	Div:    ball.Prec.Div,
	Pow:    ball.Prec.Pow,
	Max:    ball.Prec.Max,
	Min:    ball.Prec.Min,
	Matern: ball.Prec.Matern,
}
