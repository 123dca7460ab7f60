package ast

type (
	Expr     interface{ Walk(Visitor) (Expr, error) }
	Visitor  any
	Template struct{ Expr }
)
