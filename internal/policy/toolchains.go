package policy

// Toolchain is a preset.
type Toolchain struct {
	Environment
}

// Toolchains returns the presets.
func Toolchains() []Toolchain {
	return []Toolchain{
		{Environment{"go", []string{"**/go.{mod,sum}", "go.work", "go.work.sum"}, "go mod download", "go build ./...", "go test ./..."}},
		{Environment{"npm", []string{"**/package.json", "package-lock.json"}, "npm ci", "npm run build --if-present", "npm test"}},
		{Environment{"pip", []string{"requirements*.txt"}, "pip install -r requirements.txt", "", "python3 -m unittest"}},
		{Environment{"maven", []string{"**/pom.xml"}, "mvn -B dependency:go-offline", "mvn -B -o test-compile", "mvn -B -o test"}},
		{Environment{"bundler", []string{"Gemfile", "Gemfile.lock"}, "bundle install", "", "bundle exec rake test"}},
	}
}

// FindToolchain returns the preset of that name, or an empty one.
func FindToolchain(name string) Toolchain {
	for _, t := range Toolchains() {
		if t.Toolchain == name {
			return t
		}
	}
	return Toolchain{}
}

func toolchainNames() (names []string) {
	for _, t := range Toolchains() {
		names = append(names, t.Toolchain)
	}
	return names
}
