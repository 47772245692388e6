program main
  use constants, only: wp, stiffness, rest, visits, total
  use forces
  implicit none
  interface
    attributes(device) real(8) function doubled(x)
      real(8), value :: x
    end function
    subroutine add_one(x, count) bind(c)
      real(8), device :: x(*)
      integer, value :: count
    end subroutine
  end interface
  real(wp), device :: x(4), f(4)
  real(wp), managed :: m(4)
  integer :: i

  stiffness = STIFFNESS
  allocate (rest(4))
  rest = 1
  visits = 0
  call fill(x)
  call add_one(x(3), 2)
  call shift<<<1, 4>>>(x, 10)
  call apply<<<1, 4>>>(f, x)
  !$cuf kernel do
  do i = 1, 4
    f(i) = doubled(f(i))
  end do
  call show(f)
  m = 5
  call add_one(m, 4)
  print '(f7.1, i2, f5.1)', total(f), visits, sum(m)
end program
