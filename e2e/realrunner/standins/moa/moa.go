package moa

import "gitlab.com/gitlab-org/moa/ast"

func ParseTemplate(string) (ast.Expr, error) { panic("a stand-in") }
func EscapeTemplate(string) string           { panic("a stand-in") }
