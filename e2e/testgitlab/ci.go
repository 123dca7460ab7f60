package testgitlab

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strconv"
)

// Job is a running CI job.
type Job struct {
	ID            int64
	Token, WebURL string
	Project       *Project

	artifacts *Artifacts
}

// Artifacts is the archive that a job uploaded.
type Artifacts struct {
	// Name is the file name in the form, and Query holds expire_in, artifact_format and artifact_type.
	Name  string
	Query url.Values
	Zip   []byte
}

// Pipeline is a pipeline that the trigger endpoint started.
type Pipeline struct {
	ID                int64
	Ref               string
	Variables, Inputs map[string]string
}

// Job starts a job in p. Its token can clone p, and the projects that are given as allowlisting p.
func (s *Server) Job(p *Project, allowedBy ...*Project) *Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := &Job{ID: s.nextID(), Token: newToken("glcbt"), Project: p}
	j.WebURL = fmt.Sprintf("%s/-/jobs/%d", p.WebURL, j.ID)
	for _, project := range append(allowedBy, p) {
		project.readers[j.Token] = "gitlab-ci-token"
	}
	s.jobs = append(s.jobs, j)
	return j
}

// RepoURL is the job's git_info.repo_url, which holds its token.
func (j *Job) RepoURL() string {
	return "https://gitlab-ci-token:" + j.Token + "@" + j.Project.WebURL[len("https://"):] + ".git"
}

// Artifacts returns the job's archive, or nil if it has none.
func (j *Job) Artifacts() (a *Artifacts) {
	j.Project.server.locked(func() { a = j.artifacts })
	return a
}

// Files unpacks the job's archive. It fails the test if there is none.
func (j *Job) Files() map[string]string {
	s, a := j.Project.server, j.Artifacts()
	s.t.Helper()
	if a == nil {
		s.t.Fatalf("job %d uploaded no artifacts", j.ID)
		return nil
	}
	archive, err := zip.NewReader(bytes.NewReader(a.Zip), int64(len(a.Zip)))
	s.check(err)
	files := map[string]string{}
	for _, f := range archive.File {
		r, err := f.Open()
		s.check(err)
		data, err := io.ReadAll(r)
		s.check(err)
		files[f.Name] = string(data)
	}
	return files
}

// SetArtifacts gives the job an archive of regular files, for a later job to download.
func (j *Job) SetArtifacts(files map[string]string) {
	s := j.Project.server
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		w, err := archive.Create(name)
		s.check(err)
		_, err = io.WriteString(w, files[name])
		s.check(err)
	}
	s.check(archive.Close())
	j.SetArchive(data.Bytes())
}

// SetArchive gives the job an archive of exactly these bytes.
func (j *Job) SetArchive(data []byte) {
	j.Project.server.locked(func() { j.artifacts = &Artifacts{Name: "artifacts.zip", Zip: data} })
}

// Pipelines returns the pipelines that were triggered, oldest first.
func (p *Project) Pipelines() (pipelines []Pipeline) {
	p.server.locked(func() { pipelines = slices.Clone(p.pipelines) })
	return pipelines
}

func (s *Server) routeCI() {
	s.routes.HandleFunc("POST "+prefix+"/api/v4/jobs/{job}/artifacts", s.withJob(uploadArtifacts))
	s.routes.HandleFunc("GET "+prefix+"/api/v4/jobs/{job}/artifacts", s.withJob(func(w http.ResponseWriter, _ *http.Request, j *Job) {
		if j.artifacts == nil {
			refuse(w, http.StatusNotFound, "Not found")
			return
		}
		_, _ = w.Write(j.artifacts.Zip)
	}))
	s.api("GET", "/projects/{project}/repository/files/{path}/raw", func(c *call) {
		show := exec.Command("git", "-C", c.project.gitDir(), "show", c.r.URL.Query().Get("ref")+":"+c.r.PathValue("path"))
		show.Env = gitEnv()
		if content, err := show.Output(); err == nil {
			_, _ = c.w.Write(content)
		} else {
			refuse(c.w, http.StatusNotFound, "File Not Found")
		}
	})
	s.routes.HandleFunc("POST "+prefix+"/api/v4/projects/{project}/trigger/pipeline", s.trigger)
}

func (s *Server) withJob(handler func(http.ResponseWriter, *http.Request, *Job)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, j := range s.jobs {
			if strconv.FormatInt(j.ID, 10) == r.PathValue("job") && j.Token == r.Header.Get("Job-Token") {
				handler(w, r, j)
				return
			}
		}
		refuse(w, http.StatusForbidden, "Forbidden")
	}
}

// uploadArtifacts takes the same archive again, as after a lost reply, but no other.
func uploadArtifacts(w http.ResponseWriter, r *http.Request, j *Job) {
	file, header, err := r.FormFile("file")
	var data []byte
	if err == nil {
		data, err = io.ReadAll(file)
		_ = file.Close()
	}
	switch {
	case err != nil:
		refuse(w, http.StatusBadRequest, "Bad request - file is missing")
	case cmp.Or(r.URL.Query().Get("artifact_format"), "zip") != "zip" || cmp.Or(r.URL.Query().Get("artifact_type"), "archive") != "archive":
		refuse(w, http.StatusBadRequest, "Bad request - only zip archives are served here")
	case j.artifacts != nil && !bytes.Equal(j.artifacts.Zip, data):
		refuse(w, http.StatusBadRequest, "Bad request - another artifact of the same type already exists")
	default:
		j.artifacts = &Artifacts{Name: header.Filename, Query: r.URL.Query(), Zip: data}
		reply(w, http.StatusCreated, object{"id": j.ID})
	}
}

func (s *Server) trigger(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var form struct {
		Token     string            `json:"token"`
		Ref       string            `json:"ref"`
		Variables map[string]string `json:"variables"`
		Inputs    map[string]string `json:"inputs"`
	}
	err := json.NewDecoder(r.Body).Decode(&form)
	switch p := s.project(r.PathValue("project")); {
	case err != nil || form.Ref == "":
		refuse(w, http.StatusBadRequest, "Bad request - ref is missing")
	case p == nil || form.Token != p.TriggerToken:
		refuse(w, http.StatusNotFound, "Not found")
	case p.settings.NoVariables && len(form.Variables) > 0:
		reply(w, http.StatusBadRequest, object{"message": object{"base": []string{"Insufficient permissions to set pipeline variables"}}})
	default:
		id := s.nextID()
		p.pipelines = append(p.pipelines, Pipeline{ID: id, Ref: form.Ref, Variables: form.Variables, Inputs: form.Inputs})
		reply(w, http.StatusCreated, object{"id": id, "ref": form.Ref, "status": "created", "web_url": fmt.Sprintf("%s/-/pipelines/%d", p.WebURL, id)})
	}
}
